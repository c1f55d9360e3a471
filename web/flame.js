// The flame graph view: zoom, search, the pointer and the keyboard.
import { askFlame } from "./api.js";
import { div, figure, make, span, update } from "./dom.js";
import { changeColor, imageColor, paintFlame, placeOf, ROW_HEIGHT } from "./flame_paint.js";
import { Frames, ROOT } from "./frames.js";
import { choosing, findMatches, identityOf, isChosen } from "./names.js";
import { go, state } from "./state.js";
import { describe, hideTip, showSubject, showTip } from "./status.js";
import { formatValue } from "./units.js";
import { changeFigure, costFigure, twoWay } from "./widgets.js";

/** @import { Picture } from "./flame_paint.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Stacks } from "./stacks.js" */
/** @import { State } from "./state.js" */
/** @import { Subject } from "./status.js" */
/** @import { View } from "./types.js" */

const LEGEND_IMAGES = 5;

const canvas = make("canvas", {});
const cursorRing = div("ring cursor");
const hoverRing = div("ring");
const sheet = div("sheet", canvas, hoverRing, cursorRing);
const scroller = make(
  "div",
  {
    className: "flame",
    tabIndex: 0,
    role: "application",
    ariaLabel: "Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.",
  },
  sheet,
);
const legend = div("legend");
const matched = make("output", { className: "matched" });

/** @type {{frames: Frames, picture: Picture, cursor: Frame, images: string[]} | undefined} */
let shown;
/** @type {PointerEvent | undefined} */
let pointer;
/** @type {{top: number, height: number} | undefined} */
let painted;

/** @param {Frames} frames @param {Frame} frame @returns {Subject} */
function subjectOf(frames, frame) {
  const { head } = frames.stacks;
  frames.childrenOf(frame);
  /** @type {Subject["figures"]} */
  const figures = [];
  if (head.change) {
    figures.push(["old", figure(frame.old, formatValue(frame.old, head.unit))]);
    figures.push(["new", figure(frame.new, formatValue(frame.new, head.unit))]);
    const change = changeFigure(frame.fn === ROOT ? head.change : frame, head.unit);
    figures.push([frame.fn === ROOT ? "change" : "this frame", change]);
  } else if (frame.fn === ROOT) {
    figures.push(["total", costFigure(frame.new, head)]);
  } else if (frames.isBottomUp) {
    figures.push([frame.depth === 1 ? "self" : "this frame", costFigure(frame.new, head)]);
  } else {
    figures.push(
      ["this frame", costFigure(frame.new, head)],
      ["its self", costFigure(frame.self, head)],
    );
  }
  if (frame.fn === ROOT) return { name: "all", figures };
  const identity = identityOf(head.functions, frame.fn);
  if (head.functions.kinds[frame.fn] !== "cut") return { ...identity, figures, isFunction: true };
  return { name: identity.name, image: "stacks whose outer frames could not be found", figures };
}

/**
 * Adds the cost of all the function's frames.
 * @param {Frames} frames @param {Frame} frame @returns {Subject}
 */
function subjectWithTotal(frames, frame) {
  const subject = subjectOf(frames, frame);
  if (!subject.isFunction) return subject;
  const { head } = frames.stacks;
  const costs = frames.stacks.costOfFunction(frame.fn);
  subject.figures.push([
    "function total",
    head.change ? changeFigure(costs, head.unit) : costFigure(costs.new, head),
  ]);
  return subject;
}

/** @param {HTMLElement} ring @param {Frame | undefined} frame */
function placeRing(ring, frame) {
  ring.hidden = !frame;
  if (!shown || !frame) return;
  const [left, width] = placeOf(shown.picture, frame);
  ring.style.translate = `${left}px ${frame.depth * ROW_HEIGHT}px`;
  ring.style.width = `${Math.max(2, width - 1)}px`;
}

/** @param {Frame} frame */
function moveCursor(frame) {
  if (!shown) return;
  shown.cursor = frame;
  placeRing(cursorRing, frame);
  cursorRing.classList.toggle("at-root", frame.fn === ROOT);
  showSubject(subjectWithTotal(shown.frames, frame));
}

/** Our own scrolling and resizing come back as events, which then find nothing to do. */
function paint() {
  const { scrollTop: top, clientHeight: height } = scroller;
  if (!shown?.picture.width || !height) return;
  if (painted?.top === top && painted.height >= height) return;
  painted = { top, height };
  paintFlame(canvas, shown.picture, top, height);
}

function layOut() {
  if (!shown || !sheet.clientWidth) return;
  const { frames, picture } = shown;
  picture.width = sheet.clientWidth;
  picture.rows = frames.rowsBelow(picture.zoom, picture.zoom.weight / picture.width);
  sheet.style.height = `${(picture.rows.length + 1) * ROW_HEIGHT}px`;
  showHover();
  placeRing(cursorRing, shown.cursor);
  painted = undefined;
}

/** @param {Stacks} stacks */
function search(stacks) {
  const { head } = stacks;
  const matches = state.q ? findMatches(head.functions.names, head.functions.short_names) : null;
  if (matches?.includes(1)) {
    const costs = stacks.costThrough(matches);
    update(
      matched,
      "matched ",
      head.change ? changeFigure(costs, head.unit) : costFigure(costs.new, head),
    );
  } else {
    update(matched, matches && "no match");
  }
  return matches;
}

/** @param {string[]} images @param {boolean} isDifference */
function showLegend(images, isDifference) {
  const entries = isDifference
    ? [
        ["▲ grew", changeColor(0.8)],
        ["same", changeColor(0)],
        ["▼ shrank", changeColor(-0.8)],
      ]
    : images.slice(0, LEGEND_IMAGES).map((image) => [image, imageColor(image)]);
  update(
    legend,
    ...entries.map(([label, color]) => {
      const swatch = span("swatch");
      swatch.style.background = color;
      return span("", swatch, label);
    }),
  );
}

/** @param {Stacks} stacks */
function draw(stacks) {
  const isBottomUp = Boolean(state.up);
  const before = shown;
  const isSame = before?.frames.stacks === stacks && before.frames.isBottomUp === isBottomUp;
  const frames = isSame ? before.frames : new Frames(stacks, isBottomUp);
  const images = isSame ? before.images : stacks.rankImages();
  const zoom = frames.find(state.zoom ?? "");
  const hasZoomed = before?.frames.pathOf(before.picture.zoom) !== frames.pathOf(zoom);
  const cursor = before && !hasZoomed ? frames.find(before.frames.pathOf(before.cursor)) : zoom;
  const picture = { head: stacks.head, rows: [], zoom, width: 0, matches: search(stacks) };
  shown = { frames, picture, cursor, images };
  showLegend(images, Boolean(stacks.head.change));
  layOut();
  if (hasZoomed) scroller.scrollTop = zoom.depth * ROW_HEIGHT - scroller.clientHeight / 3;
  /** @param {Frame} frame */
  const isOfChosen = (frame) =>
    frame.fn !== ROOT && isChosen(identityOf(stacks.head.functions, frame.fn));
  const rows = /** @type {Frame[][]} */ (picture.rows);
  const candidates = state.fn && !isOfChosen(cursor) ? rows.flat().filter(isOfChosen) : [];
  moveCursor(candidates.sort((a, b) => b.weight - a.weight)[0] ?? cursor);
  paint();
}

/** @param {MouseEvent} event */
function frameAt(event) {
  if (!shown) return undefined;
  const { picture } = shown;
  const corner = sheet.getBoundingClientRect();
  const x = event.clientX - corner.left;
  return picture.rows[Math.floor((event.clientY - corner.top) / ROW_HEIGHT)]?.find((frame) => {
    const [left, width] = placeOf(picture, frame);
    return x >= left && x < left + width;
  });
}

/**
 * Also chooses the frame's function for the other views.
 * @param {Frame} frame @param {State} changes
 */
function chooseFrame(frame, changes = {}) {
  if (!shown) return;
  const subject = subjectOf(shown.frames, frame);
  moveCursor(frame);
  go(
    { ...changes, ...choosing(subject.isFunction ? subject : { name: "" }) },
    !("zoom" in changes),
  );
}

/** @param {Frame} frame */
function zoomTo(frame) {
  if (!shown) return;
  pointer = undefined;
  hideTip();
  chooseFrame(frame, { zoom: shown.frames.pathOf(frame) });
}

/** Returns whether there was a zoom. */
export function zoomOut() {
  if (!shown || !scroller.isConnected || shown.picture.zoom.fn === ROOT) return false;
  zoomTo(shown.frames.root);
  return true;
}

function showHover() {
  const frame = pointer && frameAt(pointer);
  placeRing(hoverRing, frame);
  sheet.style.cursor = frame ? "pointer" : "";
  if (shown && pointer && frame) showTip(pointer, ...describe(subjectOf(shown.frames, frame)));
  else hideTip();
}

sheet.addEventListener("pointermove", (event) => {
  pointer = event;
  showHover();
});

sheet.addEventListener("pointerleave", () => {
  pointer = undefined;
  showHover();
});

sheet.addEventListener("click", (event) => {
  const frame = frameAt(event);
  if (frame) zoomTo(frame);
});

scroller.addEventListener("keydown", (event) => {
  if (!shown || event.altKey || event.ctrlKey || event.metaKey) return;
  const { cursor, picture } = shown;
  const row = picture.rows[cursor.depth] ?? [];
  /** @type {Record<string, Frame | null | undefined>} */
  const moves = {
    ArrowUp: cursor.parent,
    ArrowDown: picture.rows[cursor.depth + 1]?.find((frame) => frame.parent === cursor),
    ArrowLeft: row[row.indexOf(cursor) - 1],
    ArrowRight: row[row.indexOf(cursor) + 1],
  };
  if (event.key === "Enter") zoomTo(cursor);
  else if (event.key in moves) chooseFrame(moves[event.key] ?? cursor);
  else return;
  event.preventDefault();
  cursorRing.scrollIntoView({ block: "nearest" });
});

scroller.addEventListener("scroll", paint);
new ResizeObserver(() => {
  if (shown?.picture.width !== sheet.clientWidth) layOut();
  paint();
}).observe(scroller);

/** @type {View} */
export const flameView = {
  name: "flame",
  title: "Flame graph",
  element: div("flame-view", scroller, legend),
  tools: [
    matched,
    twoWay(
      [
        ["Top-down", { up: "", zoom: "" }],
        ["Bottom-up", { up: "1", zoom: "" }],
      ],
      () => Boolean(state.up),
    ),
  ],
  async load() {
    const stacks = await askFlame();
    return { head: stacks.head, isEmpty: !stacks.weights[0], draw: () => draw(stacks) };
  },
};
