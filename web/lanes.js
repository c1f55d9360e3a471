// A row for each thread, with the buttons that choose, sort and fold them.
import { chosenMetric, isDifference, overview } from "./api.js";
import { div, figure, make, span } from "./dom.js";
import { NO_RANGE, spellSpan, togglingOwner } from "./filters.js";
import { spanStrip } from "./spans.js";
import { go, listOf, state } from "./state.js";
import { paintLanes, paintTotals } from "./timeline_paint.js";
import { formatCount, formatValue } from "./units.js";

/** @import { Child } from "./dom.js" */
/** @import { State } from "./state.js" */
/** @import { Lane, Span, Timeline } from "./types.js" */

const LANE_HEIGHT = 16;
/** A thread that waits this many times as long as it runs is blocked. */
const BLOCKED_FACTOR = 100;

/** @param {Child} track @param {Child[]} label */
export const laneRow = (track, ...label) =>
  div("lane", div("lane-label", ...label), div("track", track));

/** @param {"pid" | "tid"} key @param {Lane} lane */
const isChosen = (key, lane) => listOf(key).includes(String(lane[key]));

/** Its CPU time would be an empty view. @param {Lane[]} threads @returns {State} */
function showingWaits(threads) {
  const sumOf = (/** @type {"total" | "waited"} */ field) =>
    threads.reduce((sum, lane) => sum + (lane[field] ?? 0), 0);
  if (chosenMetric() !== "cpu" || sumOf("waited") <= BLOCKED_FACTOR * sumOf("total")) return {};
  return { metric: sumOf("total") && overview.metrics?.includes("wall") ? "wall" : "wait" };
}

/** @param {"pid" | "tid"} key @param {Lane[]} threads Those that it stands for. */
function chooser(key, threads) {
  const [lane] = threads;
  const isProcess = key === "pid";
  const process = `Process ${lane.pid}: ${lane.title}`;
  return make(
    "button",
    {
      className: isProcess ? "process" : "thread",
      title: isProcess ? process : `Thread ${lane.tid}: ${lane.name}\n${process}`,
      ariaPressed: String(isChosen(key, lane)),
      "data-choice": `${key}=${lane[key]}`,
      onclick: () =>
        go({
          ...togglingOwner(key, lane[key]),
          ...(!isChosen(key, lane) && showingWaits(threads)),
        }),
    },
    span("name", isProcess ? lane.process : lane.name),
    span("id", String(lane[key])),
  );
}

/** The old side of a difference lacks the span, but has its thread and time. @param {Lane} lane */
const choosingSpan = (lane) => (/** @type {Span} */ call) => ({
  ...NO_RANGE,
  pid: "",
  ...(isDifference()
    ? { tid: String(lane.tid), since: call.since.toFixed(6), until: call.until.toFixed(6) }
    : { tid: "", span: spellSpan(call, lane.tid) }),
});

/**
 * @param {Lane} lane @param {HTMLCanvasElement} canvas @param {Timeline} timeline
 * @param {number} width
 */
function threadRow(lane, canvas, timeline, width) {
  const strip = lane.spans && spanStrip(lane.spans, choosingSpan(lane), timeline, width);
  const row = laneRow(
    div("", canvas, strip),
    chooser(lane.is_only_thread ? "pid" : "tid", [lane]),
    span("share", figure(lane.total, formatValue(lane.total, timeline.unit))),
  );
  const isLeftOut = (state.pid && !isChosen("pid", lane)) || (state.tid && !isChosen("tid", lane));
  row.classList.toggle("left-out", Boolean(isLeftOut));
  row.dataset.key = `${lane.pid} ${lane.tid}`;
  return row;
}

/** Their order does not follow the range, so that they hold still. @param {Lane[]} lanes */
function busiestProcesses(lanes) {
  /** @type {Map<number, Lane[]>} */
  const processes = new Map();
  for (const lane of lanes) processes.set(lane.pid, [...(processes.get(lane.pid) ?? []), lane]);
  const costOf = (/** @type {Lane[]} */ threads) =>
    threads.reduce((sum, lane) => sum + Math.abs(lane.whole), 0);
  return [...processes.values()].sort((a, b) => costOf(b) - costOf(a));
}

/** @param {Lane[]} lanes @param {(lane: Lane) => HTMLElement} rowOf */
function rowsByProcess(lanes, rowOf) {
  const processes = busiestProcesses(lanes);
  return processes.flatMap((threads) => {
    const rows = threads.map(rowOf);
    if (processes.length === 1 || threads[0].is_only_thread) return rows;
    for (const row of rows) row.classList.add("nested");
    const heading = laneRow(null, chooser("pid", threads));
    heading.dataset.key = String(threads[0].pid);
    return [heading, ...rows];
  });
}

/** @param {Timeline} timeline */
function headingRow({ lanes, hidden }) {
  const count = lanes.length + hidden;
  const fold = make(
    "button",
    {
      className: "fold",
      title: state.folded ? "Show the lanes" : "Fold the lanes away",
      ariaExpanded: String(!state.folded),
      onclick: () => go({ folded: state.folded ? "" : "1" }),
    },
    span("", formatCount(count), span("noun", count === 1 ? " thread" : " threads")),
  );
  const sort = make(
    "button",
    {
      className: "sort",
      title: "Put the costliest threads first",
      ariaPressed: String(state.lanes === "cost"),
      onclick: () => go({ lanes: state.lanes === "cost" ? "" : "cost" }),
    },
    "by cost",
  );
  const row = laneRow(null, fold, !state.folded && count > 1 && sort);
  row.classList.add("lanes-heading");
  return row;
}

/** @param {Timeline} timeline @param {boolean} isTimed @param {number} width */
export function threadRows(timeline, isTimed, width) {
  if (state.folded) return [headingRow(timeline)];
  /** @type {[HTMLCanvasElement, Lane][]} */
  const canvases = [];
  const rowOf = (/** @type {Lane} */ lane) => {
    const canvas = make("canvas", {});
    canvases.push([canvas, lane]);
    return threadRow(lane, canvas, timeline, width);
  };
  const rows =
    state.lanes === "cost"
      ? timeline.lanes.toSorted((a, b) => Math.abs(b.total) - Math.abs(a.total)).map(rowOf)
      : rowsByProcess(timeline.lanes, rowOf);
  if (isTimed) paintLanes(canvases, timeline, width, LANE_HEIGHT);
  else paintTotals(canvases, width, LANE_HEIGHT);
  const more = span("hint", `${formatCount(timeline.hidden)} quieter threads`);
  return [headingRow(timeline), ...rows, timeline.hidden > 0 && laneRow(null, more)];
}
