// The sheet over the timeline on which a range is dragged or a span is clicked, with the marks.
import { div, fill, make, span } from "./dom.js";
import { hasRange, NO_RANGE, readSpan } from "./filters.js";
import { valueAt } from "./memory_chart.js";
import { spanAt, spanFacts } from "./spans.js";
import { go, state } from "./state.js";
import { hideTip, showTip } from "./status.js";
import { formatMoment, formatValue } from "./units.js";

/** @import { Timeline } from "./types.js" */

const SNAP_PIXELS = 5;
const LEAST_DRAG_PIXELS = 3;
const KEY_STEPS = 20;
const LEAST_LABEL_ROOM = 0.04;

const chosen = div("chosen-range");
const marks = div("marks");
export const axis = div("axis");
export const rangeSheet = make(
  "div",
  {
    className: "range-sheet",
    tabIndex: 0,
    role: "application",
    ariaLabel: "Time range. Arrow keys move it, with Shift they move its end, Escape clears it.",
  },
  marks,
  chosen,
);

/** @type {Timeline} */
let timeline;
/** @type {{x: number, time: number} | undefined} */
let dragStart;

/** @param {number} time */
const percentOf = (time) =>
  `${100 * Math.max(0, Math.min(1, (time - timeline.start) / (timeline.end - timeline.start)))}%`;

/** @param {HTMLElement} element @param {number} time */
function placed(element, time) {
  element.style.left = percentOf(time);
  return element;
}

/** @param {number} since @param {number} until */
function showRange(since, until) {
  chosen.style.left = percentOf(since);
  chosen.style.right = `calc(100% - ${percentOf(until)})`;
}

/** That of the span, if one is chosen. @param {Timeline} shown */
export function chosenRange({ start, end, origin }) {
  const call = readSpan(state.span);
  if (call) return [origin + call.start / 1e9, origin + call.end / 1e9];
  return [Number(state.since ?? start), Number(state.until ?? end)];
}

/** @param {Timeline} latest */
export function drawRange(latest) {
  timeline = latest;
  fill(
    marks,
    ...timeline.readings.map((time) => placed(div("reading"), time)),
    ...timeline.marks.map(({ name, time }, index) => {
      const room =
        ((timeline.marks[index + 1]?.time ?? Infinity) - time) / (timeline.end - timeline.start);
      return placed(div("mark", Math.abs(room) > LEAST_LABEL_ROOM && span("", name)), time);
    }),
  );
  if (dragStart) return;
  const [since, until] = chosenRange(timeline);
  chosen.hidden = !hasRange();
  showRange(since, until);
}

/** @param {MouseEvent} event */
function timeAt(event) {
  const { left, width } = rangeSheet.getBoundingClientRect();
  const pixel = (timeline.end - timeline.start) / width;
  const time = timeline.start + Math.max(0, Math.min(width, event.clientX - left)) * pixel;
  const mark = timeline.marks.find((other) => Math.abs(other.time - time) <= SNAP_PIXELS * pixel);
  return { time: mark?.time ?? time, mark, pixel };
}

/** @param {number} time */
const timeText = (time) => String(Number(time.toFixed(6)));

/** Between two readings of a counter nothing is known. @param {number} from @param {number} to */
function widenToReadings(from, to) {
  const { readings, marks, start, end } = timeline;
  if (!readings.length) return [from, to];
  const known = [start, ...readings, ...marks.map((mark) => mark.time), end].sort((a, b) => a - b);
  return [known.findLast((time) => time <= from) ?? start, known.find((time) => time >= to) ?? end];
}

/**
 * A range that reaches an end of the profile stays open there, so it takes in what comes later.
 * @param {number} from @param {number} to @param {boolean} isSlight
 */
function choose(from, to, isSlight) {
  const [since, until] = widenToReadings(from, to);
  const edge = (timeline.end - timeline.start) * 1e-6;
  go(
    {
      span: "",
      since: since <= timeline.start + edge && !state.from ? "" : timeText(since),
      until: until >= timeline.end - edge && !state.to ? "" : timeText(until),
    },
    isSlight,
  );
  drawRange(timeline);
}

/** @param {PointerEvent} event */
function describeMoment(event) {
  const { time, mark, pixel } = timeAt(event);
  const { memory } = timeline;
  const bytes = (/** @type {"heap" | "rss"} */ curve) =>
    formatValue(valueAt(memory?.[curve] ?? [], time), "bytes");
  const call = dragStart ? undefined : spanAt(event)?.span;
  rangeSheet.classList.toggle("on-span", Boolean(call));
  const facts = [
    ...(call ? spanFacts(call) : []),
    (call ? "at " : "") + formatMoment(time, pixel, timeline.on_calendar),
    dragStart && `${formatValue(Math.abs(time - dragStart.time) * 1e9, "ns")} chosen`,
    mark && `mark ${mark.number}: ${mark.name}`,
    dragStart && timeline.readings.length && "widens to the ticks, where the counters were read",
    memory && `heap ${bytes("heap")}`,
    memory?.rss.length && `RSS ${bytes("rss")}`,
  ];
  showTip(event, facts.filter(Boolean).join(" · "));
}

/** The sheet gets the rest of a drag, wherever it began. @param {PointerEvent} event */
function startDrag(event) {
  if (event.button) return;
  dragStart = { x: event.clientX, time: timeAt(event).time };
  rangeSheet.setPointerCapture(event.pointerId);
}

rangeSheet.addEventListener("pointerdown", startDrag);
axis.addEventListener("pointerdown", startDrag);

rangeSheet.addEventListener("pointermove", (event) => {
  describeMoment(event);
  if (!dragStart) return;
  const { time } = timeAt(event);
  chosen.hidden = false;
  showRange(Math.min(time, dragStart.time), Math.max(time, dragStart.time));
});

rangeSheet.addEventListener("pointerup", (event) => {
  if (!dragStart) return;
  const ends = [dragStart.time, timeAt(event).time];
  const isClick = Math.abs(event.clientX - dragStart.x) < LEAST_DRAG_PIXELS || ends[0] === ends[1];
  dragStart = undefined;
  hideTip();
  if (!isClick) return choose(Math.min(...ends), Math.max(...ends), false);
  go(spanAt(event)?.choice ?? NO_RANGE);
  drawRange(timeline);
});

rangeSheet.addEventListener("pointercancel", () => {
  dragStart = undefined;
  drawRange(timeline);
});

rangeSheet.addEventListener("pointerleave", hideTip);

rangeSheet.addEventListener("keydown", (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction || event.altKey) return;
  event.preventDefault();
  const step = (timeline.end - timeline.start) / KEY_STEPS;
  if (chosen.hidden) return choose(timeline.start, timeline.start + step, false);
  const [since, until] = chosenRange(timeline);
  const earliest = event.shiftKey ? since + step / 2 - until : timeline.start - since;
  const shift = Math.max(earliest, Math.min(timeline.end - until, direction * step));
  choose(event.shiftKey ? since : since + shift, until + shift, true);
});
