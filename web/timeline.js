// The timeline above every view: its axis, all activity or the memory, and the threads' lanes.
import { askTimeline } from "./api.js";
import { div, figure, fill, make, part, span, update } from "./dom.js";
import { hasRange } from "./filters.js";
import { laneRow, threadRows } from "./lanes.js";
import { paintMemory } from "./memory_chart.js";
import { residentRow } from "./resident.js";
import { linkTo, state } from "./state.js";
import { axis, chosenRange, drawRange, rangeSheet } from "./time_range.js";
import { paintLanes, roundMoments } from "./timeline_paint.js";
import { formatMoment, formatValue } from "./units.js";

/** @import { Memory, Timeline } from "./types.js" */

const ALL_HEIGHT = 30;
const MEMORY_HEIGHT = 76;
const TICK_SPACING = 110;

const element = part("timeline");
const axisTools = div("lane-label");
const lanes = div("lanes");
const resident = div("");
fill(
  element,
  div("lane", axisTools, axis),
  div("lanes-frame", div("lanes-sheet", lanes, rangeSheet)),
  resident,
);

/** @type {Timeline | undefined} */
export let shownTimeline;
let drawnFor = "";

/** @param {Timeline} timeline */
const hasSpans = ({ lanes }) => lanes.some((lane) => lane.spans);

/** A program of one thread needs none, unless it has more to show. @param {Timeline} timeline */
const hasLanes = (timeline) =>
  timeline.lanes.length > 1 ||
  timeline.lanes.some((lane) => !lane.is_only_thread || lane.waiting) ||
  hasSpans(timeline);

/** Without marks, counts tell only when each thread ended. @param {Timeline} timeline */
function isTimed(timeline) {
  const { has_times: hasTimes, memory, readings, marks } = timeline;
  return (
    Boolean(memory) || hasSpans(timeline) || (hasTimes && (!readings.length || marks.length > 0))
  );
}

/** @param {Timeline} timeline @param {number} width */
function summaryRow(timeline, width) {
  const canvas = make("canvas", {});
  paintLanes([[canvas, timeline.all]], timeline, width, ALL_HEIGHT);
  const hasSlow = timeline.lanes.some((lane) => lane.spans?.some((call) => call.is_slow));
  const waits = timeline.all.waiting && span("key waiting", "waiting");
  return laneRow(
    canvas,
    span("key busy", timeline.busy_metric),
    waits,
    hasSlow && span("key slow", "slow"),
  );
}

/** @param {Timeline} timeline @param {Memory} memory @param {number} width */
function memoryRow(timeline, memory, width) {
  const canvas = make("canvas", { role: "img", ariaLabel: "Heap and resident memory over time" });
  paintMemory(canvas, timeline, memory, width, MEMORY_HEIGHT);
  const row = laneRow(
    canvas,
    span("key busy", "heap, peak ", figure(memory.peak, formatValue(memory.peak, "bytes"))),
    memory.rss.length > 0 && span("key rss", "RSS"),
    memory.processes > 1 && span("hint", `of ${memory.process} ${memory.pid}`),
  );
  row.classList.add("memory");
  return row;
}

/** @param {Timeline} timeline @param {number} width */
function drawAxis(timeline, width) {
  const { step, moments } = roundMoments(timeline, width / TICK_SPACING);
  const fits = (/** @type {number} */ time) =>
    ((timeline.end - time) / (timeline.end - timeline.start)) * width > TICK_SPACING / 3;
  const ticks = moments.filter(fits).map((time) => {
    const tick = span("tick", formatMoment(time, step, timeline.on_calendar));
    tick.style.left = `${((time - timeline.start) / (timeline.end - timeline.start)) * width}px`;
    return tick;
  });
  fill(axis, ...ticks);
}

/** @param {Timeline} timeline */
function drawTools(timeline) {
  const [since, until] = chosenRange(timeline).map((time) => time.toFixed(6));
  const canZoom =
    hasRange() && Number(since) < Number(until) && (since !== state.from || until !== state.to);
  const canZoomOut = state.from || state.to;
  update(
    axisTools,
    canZoom && make("a", { href: linkTo({ from: since, to: until }) }, "Zoom to range"),
    canZoomOut && make("a", { href: linkTo({ from: "", to: "" }) }, "Show all"),
    !canZoom && !canZoomOut && span("hint", "Drag to filter"),
  );
}

function draw() {
  const timeline = shownTimeline;
  element.hidden = !timeline || (!isTimed(timeline) && !hasLanes(timeline));
  if (!timeline || element.hidden) return;
  element.classList.toggle("untimed", !isTimed(timeline));
  drawTools(timeline);
  drawRange(timeline);
  update(resident, timeline.resident && residentRow(timeline.resident, chosenRange(timeline)[1]));
  const width = rangeSheet.clientWidth;
  const key = `${width} ${document.documentElement.dataset.theme} ${state.lanes} ${state.folded}`;
  if (key === drawnFor) return;
  drawnFor = key;
  drawAxis(timeline, width);
  update(
    lanes,
    timeline.memory
      ? memoryRow(timeline, timeline.memory, width)
      : isTimed(timeline) && summaryRow(timeline, width),
    ...(hasLanes(timeline) ? threadRows(timeline, isTimed(timeline), width) : []),
  );
}

new ResizeObserver(() => requestAnimationFrame(draw)).observe(rangeSheet);

/**
 * The view beside it reports what is wrong with a question, so a failure here only hides it.
 * @param {boolean} isWanted @returns {Promise<() => void>} What draws it.
 */
export async function loadTimeline(isWanted) {
  const timeline = isWanted ? await askTimeline().catch(() => undefined) : undefined;
  return () => {
    if (timeline !== shownTimeline) drawnFor = "";
    shownTimeline = timeline;
    draw();
  };
}
