// An exported page's timeline for its filters, as src/viewer/answer_timeline.c would give it.
import { combinerOf } from "./stacks.js";

/** @import { Parameters } from "./api.js" */
/** @import { Samples } from "./samples.js" */
/** @import { Head, Lane, Timeline } from "./types.js" */

/**
 * `from` and `to` count in slices.
 * @type {(slices: number[], from: number, to: number, cost: number) => void}
 */
function spread(slices, from, to, cost) {
  const last = Math.min(Math.floor(to), slices.length - 1);
  for (let slice = Math.max(0, Math.floor(from)); slice <= last; slice++) {
    const overlap = Math.min(to, slice + 1) - Math.max(from, slice);
    slices[slice] += to > from ? (cost * overlap) / (to - from) : cost;
  }
}

/** @param {Lane} lane @returns {Lane} */
const emptied = (lane) => ({
  ...lane,
  whole: 0,
  total: 0,
  waited: 0,
  busy: lane.busy.map(() => 0),
  waiting: lane.waiting?.map(() => 0),
});

/**
 * @param {Timeline} whole Without filters. @param {Samples} samples @param {string[]} metrics
 * @param {Head} head Of the chosen metric. @param {Parameters} filter
 * @returns {Timeline}
 */
export function selectLanes(whole, samples, metrics, head, filter) {
  const [start, end] = [Number(filter.from || whole.start), Number(filter.to || whole.end)];
  if (!(start < end)) throw new Error("the timeline must end after it starts");
  const [all, ...lanes] = [whole.all, ...whole.lanes].map(emptied);
  const byIds = new Map(lanes.map((lane) => [`${lane.pid} ${lane.tid}`, lane]));
  const ofThreads = samples.threads.map(({ pid, tid }) => byIds.get(`${pid} ${tid}`));
  const threads = samples.column("thread of sample");
  const anyTime = { focus: filter.focus, exclude: filter.exclude };
  const ranged = { ...filter, pid: "", tid: "" };

  /**
   * @type {(name: string, wanted: Parameters, use: (cost: number, sample: number, lane?: Lane) =>
   *   void) => void}
   */
  const forEachCost = (name, wanted, use) =>
    samples
      .costs(
        metrics.indexOf(name),
        name === head.metric ? head : { ...head, is_maximum: false },
        wanted,
      )
      .forEach((cost, sample) => cost && use(cost, sample, ofThreads[threads[sample]]));

  /** @type {(field: "whole" | "total" | "waited", name: string, wanted: Parameters) => void} */
  const addUp = (field, name, wanted) => {
    const combine = field === "waited" ? combinerOf({ is_maximum: false }) : combinerOf(head);
    forEachCost(
      name,
      wanted,
      (cost, _, lane) => lane && (lane[field] = combine(lane[field] ?? 0, cost)),
    );
  };

  /**
   * A sample of time stands for the time before it.
   * @type {(field: "busy" | "waiting", name: string) => void}
   */
  const draw = (field, name) => {
    const [first, scale] = [samples.timeOf(start), all.busy.length / ((end - start) * 1e6)];
    forEachCost(name, anyTime, (cost, sample, lane) => {
      const to = (samples.times[sample] - first) * scale;
      const from = whole.busy_unit === "ns" ? to - (Math.abs(cost) / 1000) * scale : to;
      for (const slices of [all[field], lane?.[field]])
        if (slices) spread(slices, from, to, Math.abs(cost));
    });
  };

  addUp("whole", head.metric, anyTime);
  addUp("total", head.metric, ranged);
  draw("busy", whole.busy_metric);
  if (all.waiting) {
    addUp("waited", "wait", ranged);
    draw("waiting", "wait");
  }
  for (const lane of lanes)
    lane.spans &&= lane.spans.filter(({ since, until }) => until > start && since < end);
  const kept = samples.keptThreads(filter);
  const isKept = (/** @type {{pid: number} | null} */ of) =>
    samples.threads.some((thread, id) => kept[id] && thread.pid === of?.pid);
  const isInSight = (/** @type {number} */ time) => time >= start && time <= end;
  return {
    ...whole,
    start,
    end,
    all,
    lanes: lanes.filter((lane) => lane.whole || lane.spans || lane.waiting?.some(Boolean)),
    marks: whole.marks.filter(({ time }) => isInSight(time)),
    readings: whole.readings.filter(isInSight),
    memory: isKept(whole.memory) ? whole.memory : null,
    resident: isKept(whole.resident) ? whole.resident : null,
  };
}
