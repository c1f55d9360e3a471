// The strip of spans below a thread's activity, and which span is under the pointer.
import { fitText, prepareCanvas, themeValue } from "./canvas.js";
import { make } from "./dom.js";
import { formatValue } from "./units.js";

/** @import { Span, Timeline } from "./types.js" */
/** @import { State } from "./state.js" */
/** @typedef {{span: Span, row: number, left: number, right: number}} Bar In pixels. */

const ROW_HEIGHT = 12;
const MOST_ROWS = 3;
const LEAST_SLOW_WIDTH = 3;
const REACH_PIXELS = 3;

/** @type {WeakMap<Element, {bars: Bar[], choosing: (span: Span) => State}>} */
const strips = new WeakMap();

/**
 * A span goes in the first row that is free, and so below those that hold it.
 * @param {Span[]} spans @param {Timeline} timeline @param {number} width @returns {Bar[]}
 */
function layOut(spans, { start, end }, width) {
  const pixelOf = (/** @type {number} */ time) =>
    Math.max(0, Math.min(width, ((time - start) / (end - start)) * width));
  const rounding = 1.5e-6; // of two calls that follow each other
  /** @type {number[]} */
  const busyUntil = [];
  return spans
    .toSorted((a, b) => a.since - b.since || b.duration - a.duration)
    .map((span) => {
      const free = busyUntil.findIndex((until) => until <= span.since + rounding);
      const row = Math.min(free < 0 ? busyUntil.length : free, MOST_ROWS - 1);
      busyUntil[row] = Math.max(busyUntil[row] ?? span.until, span.until);
      const least = span.is_slow ? LEAST_SLOW_WIDTH : 1;
      const left = Math.min(Math.floor(pixelOf(span.since)), width - least);
      return { span, row, left, right: Math.max(left + least, Math.round(pixelOf(span.until))) };
    });
}

/** A slow span is taller too, for those who cannot see its colour. @param {Bar} bar */
function extentOf({ span, row, left, right }) {
  const isThin = !span.is_slow && right - left < 2 * ROW_HEIGHT;
  const margin = isThin ? 3 : 1;
  return { top: row * ROW_HEIGHT + margin, height: ROW_HEIGHT - 2 * margin + 1 };
}

/**
 * @param {Span[]} spans @param {(span: Span) => State} choosing Gives the filter for one.
 * @param {Timeline} timeline @param {number} width
 */
export function spanStrip(spans, choosing, timeline, width) {
  const bars = layOut(spans, timeline, width);
  bars.sort((a, b) => Number(a.span.is_slow) - Number(b.span.is_slow));
  const canvas = make("canvas", { className: "spans", role: "img", ariaLabel: "Spans" });
  const rows = 1 + bars.reduce((deepest, { row }) => Math.max(deepest, row), 0);
  const context = prepareCanvas(canvas, width, rows * ROW_HEIGHT);
  const [usual, slow, text] = ["span", "trouble", "page"].map(themeValue);
  context.font = `9px ${themeValue("sans")}`;
  for (const bar of bars) {
    const { top, height } = extentOf(bar);
    const room = bar.right - bar.left;
    context.fillStyle = bar.span.is_slow ? slow : usual;
    context.fillRect(bar.left, top, room > LEAST_SLOW_WIDTH ? room - 1 : room, height);
    if (room < 2 * ROW_HEIGHT) continue;
    context.fillStyle = text;
    context.fillText(fitText(context, [bar.span.name], room - 6), bar.left + 3, top + height / 2);
  }
  strips.set(canvas, { bars, choosing });
  return canvas;
}

/** A slow span is easier to hit than its neighbours. @param {MouseEvent} event */
export function spanAt({ clientX, clientY }) {
  const canvas = document.elementsFromPoint(clientX, clientY).find((found) => strips.has(found));
  const strip = canvas && strips.get(canvas);
  if (!strip) return undefined;
  const box = canvas.getBoundingClientRect();
  const [x, row] = [clientX - box.left, Math.floor((clientY - box.top) / ROW_HEIGHT)];
  const distance = (/** @type {Bar} */ bar) => Math.max(0, bar.left - x, x - bar.right);
  const [nearest] = strip.bars
    .filter((bar) => bar.row === row && distance(bar) <= REACH_PIXELS)
    .sort(
      (a, b) =>
        Number(b.span.is_slow) - Number(a.span.is_slow) ||
        distance(a) - distance(b) ||
        b.span.duration - a.span.duration,
    );
  return nearest && { span: nearest.span, choice: strip.choosing(nearest.span) };
}

/** @param {Span} span */
export const spanFacts = ({ name, duration, is_slow: isSlow, is_unfinished: isUnfinished }) => [
  name,
  `${isUnfinished ? "unfinished after " : ""}${formatValue(duration, "ns")}`,
  isSlow && "among the slowest 1%",
];
