// The lanes above every view: activity by thread, memory, and the choice of threads and processes.
import { askTimeline, isDifference, isOffline } from "./api.js";
import { div, figure, fill, make, part, span, update } from "./dom.js";
import { paintMemory } from "./memory_chart.js";
import { residentRow } from "./resident.js";
import { spanStrip } from "./spans.js";
import { go, linkTo, listOf, state, toggling } from "./state.js";
import { drawRange, rangeSheet } from "./time_range.js";
import { paintLanes, paintTotals, roundMoments } from "./timeline_paint.js";
import { formatCount, formatMoment, formatValue } from "./units.js";

/** @import { Child } from "./dom.js" */
/** @import { Key } from "./state.js" */
/** @import { Lane, Memory, Timeline } from "./types.js" */

const ALL_HEIGHT = 30;
const LANE_HEIGHT = 16;
const MEMORY_HEIGHT = 76;
const TICK_SPACING = 110;

const element = part("timeline");
const axis = div("axis");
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

/**
 * Ids differ between two runs, so a difference chooses by name.
 * @param {Lane} lane @param {boolean} isProcess @returns {[Key, string]}
 */
function choiceOf(lane, isProcess) {
  if (isDifference()) return isProcess ? ["process", lane.process] : ["thread", lane.name];
  return isProcess ? ["pid", String(lane.pid)] : ["tid", String(lane.tid)];
}

/** @param {Lane} lane @param {boolean} isProcess */
function chooser(lane, isProcess) {
  const [key, value] = choiceOf(lane, isProcess);
  const [otherKey] = choiceOf(lane, !isProcess);
  const [name, id] = isProcess ? [lane.process, lane.pid] : [lane.name, lane.tid];
  return make(
    "button",
    {
      className: isProcess ? "process" : "thread",
      disabled: isOffline,
      title: `${isProcess ? "Process" : "Thread"} ${id}: ${name}`,
      ariaPressed: String(listOf(key).includes(value)),
      "data-choice": `${key}=${value}`,
      onclick: () => go({ [otherKey]: "", ...toggling(key, value) }),
    },
    span("name", name),
    span("id", String(id)),
  );
}

/** @param {Lane} lane */
const isLeftOut = (lane) =>
  [true, false].some((isProcess) => {
    const [key, value] = choiceOf(lane, isProcess);
    return state[key] && !listOf(key).includes(value);
  });

/** @param {Child} track @param {Child[]} label */
const laneRow = (track, ...label) => div("lane", div("lane-label", ...label), div("track", track));

/** @param {Timeline} timeline @param {Lane} lane */
const totalOf = ({ unit }, { total }) => span("share", figure(total, formatValue(total, unit)));

/** @param {Timeline} timeline */
const hasSpans = ({ lanes }) => lanes.some((lane) => lane.spans);

/** @param {Lane} lane @param {Timeline} timeline @param {number} width */
function stripOf(lane, timeline, width) {
  const [[processKey], [threadKey, thread]] = [choiceOf(lane, true), choiceOf(lane, false)];
  const choice = { [processKey]: "", [threadKey]: thread };
  return lane.spans && spanStrip(lane.spans, choice, timeline, width);
}

/** Without marks, counts tell only when each thread ended. @param {Timeline} timeline */
function isTimed(timeline) {
  const { has_times: hasTimes, memory, readings, marks } = timeline;
  return (
    Boolean(memory) || hasSpans(timeline) || (hasTimes && (!readings.length || marks.length > 0))
  );
}

/** A process of one thread takes one row. @param {Timeline} timeline @param {number} width */
function threadRows(timeline, width) {
  /** @type {Map<number, Lane[]>} */
  const processes = new Map();
  for (const lane of timeline.lanes)
    processes.set(lane.pid, [...(processes.get(lane.pid) ?? []), lane]);
  /** @type {[HTMLCanvasElement, Lane][]} */
  const canvases = [];
  const costOf = (/** @type {Lane[]} */ threads) =>
    threads.reduce((sum, lane) => sum + Math.abs(lane.total), 0);
  const busiestFirst = [...processes.values()].sort((a, b) => costOf(b) - costOf(a));
  const rows = busiestFirst.flatMap((threads) => [
    ...(threads.length > 1 && processes.size > 1 ? [laneRow(null, chooser(threads[0], true))] : []),
    ...threads.map((lane) => {
      const canvas = make("canvas", {});
      canvases.push([canvas, lane]);
      const track = div("", canvas, stripOf(lane, timeline, width));
      const row = laneRow(track, chooser(lane, threads.length === 1), totalOf(timeline, lane));
      row.classList.toggle("left-out", isLeftOut(lane));
      row.classList.toggle("nested", threads.length > 1 && processes.size > 1);
      return row;
    }),
  ]);
  if (isTimed(timeline)) paintLanes(canvases, timeline, width, LANE_HEIGHT);
  else paintTotals(canvases, width, LANE_HEIGHT);
  const more = `${formatCount(timeline.hidden)} quieter threads`;
  return timeline.hidden ? [...rows, laneRow(null, span("hint", more))] : rows;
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

function drawTools() {
  const { since = state.from, until = state.to } = state;
  const canZoom = (state.since || state.until) && (since !== state.from || until !== state.to);
  const canZoomOut = state.from || state.to;
  const hint = isOffline ? "Filters need tally view" : "Drag to filter";
  update(
    axisTools,
    canZoom && make("a", { href: linkTo({ from: since, to: until }) }, "Zoom to range"),
    canZoomOut && make("a", { href: linkTo({ from: "", to: "" }) }, "Show all"),
    !canZoom && !canZoomOut && span("hint", hint),
  );
}

function draw() {
  const timeline = shownTimeline;
  element.hidden = !timeline || (!isTimed(timeline) && timeline.lanes.length < 2);
  if (!timeline || element.hidden) return;
  element.classList.toggle("untimed", !isTimed(timeline));
  drawTools();
  drawRange(timeline);
  fill(
    resident,
    timeline.resident && residentRow(timeline.resident, Number(state.until ?? timeline.end)),
  );
  const width = rangeSheet.clientWidth;
  const key = `${width} ${document.documentElement.dataset.theme}`;
  if (key === drawnFor) return;
  drawnFor = key;
  const focused = document.activeElement?.getAttribute("data-choice");
  const hasLanes = timeline.lanes.length > 1 || timeline.all.waiting || hasSpans(timeline);
  drawAxis(timeline, width);
  fill(
    lanes,
    timeline.memory
      ? memoryRow(timeline, timeline.memory, width)
      : isTimed(timeline) && summaryRow(timeline, width),
    ...(hasLanes ? threadRows(timeline, width) : []),
  );
  for (const choice of lanes.querySelectorAll("button"))
    if (choice.dataset.choice === focused) choice.focus({ preventScroll: true });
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
