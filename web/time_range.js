// The sheet over the timeline on which a range is dragged or a span is clicked, with the marks.
import { isOffline } from "./api.js";
import { div, fill, make, span } from "./dom.js";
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
export const rangeSheet = make(
  "div",
  {
    className: "range-sheet",
    tabIndex: isOffline ? -1 : 0,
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

const chosenRange = () => [
  Number(state.since ?? timeline.start),
  Number(state.until ?? timeline.end),
];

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
  const [since, until] = chosenRange();
  chosen.hidden = !state.since && !state.until;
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

rangeSheet.addEventListener("pointerdown", (event) => {
  if (isOffline || event.button) return;
  dragStart = { x: event.clientX, time: timeAt(event).time };
  rangeSheet.setPointerCapture(event.pointerId);
});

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
  const hit = spanAt(event);
  if (hit) go({ ...hit.thread, since: timeText(hit.span.since), until: timeText(hit.span.until) });
  else go({ since: "", until: "" });
  drawRange(timeline);
});

rangeSheet.addEventListener("pointercancel", () => {
  dragStart = undefined;
  drawRange(timeline);
});

rangeSheet.addEventListener("pointerleave", hideTip);

rangeSheet.addEventListener("keydown", (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Escape") go({ since: "", until: "" });
  if (!direction || event.altKey || isOffline) return;
  event.preventDefault();
  const step = (timeline.end - timeline.start) / KEY_STEPS;
  if (chosen.hidden) return choose(timeline.start, timeline.start + step, false);
  const [since, until] = chosenRange();
  const earliest = event.shiftKey ? since + step / 2 - until : timeline.start - since;
  const shift = Math.max(earliest, Math.min(timeline.end - until, direction * step));
  choose(event.shiftKey ? since : since + shift, until + shift, true);
});
