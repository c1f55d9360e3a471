// Draws a thread's activity, and finds round moments for the axis.
import { prepareCanvas, stripes, themeValue } from "./canvas.js";

/** @import { Lane, Timeline } from "./types.js" */

const LEAST_COLUMN_WIDTH = 3;
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

/** @param {number[]} slices @param {number} count @returns {number[]} Means of `count` runs. */
function columnsOf(slices, count) {
  return Array.from({ length: count }, (_, column) => {
    const run = slices.slice(
      Math.floor((column * slices.length) / count),
      Math.floor(((column + 1) * slices.length) / count),
    );
    return run.reduce((sum, value) => sum + Math.abs(value), 0) / run.length;
  });
}

/**
 * Lanes that are drawn together share a scale. For time, its top is no less than one busy CPU.
 * @param {[HTMLCanvasElement, Lane][]} lanes @param {Timeline} timeline
 * @param {number} width @param {number} height
 */
export function paintLanes(lanes, timeline, width, height) {
  const slices = timeline.all.busy.length;
  const count = Math.max(1, Math.min(slices / 2, Math.floor(width / LEAST_COLUMN_WIDTH)));
  const busy = lanes.map(([, lane]) => columnsOf(lane.busy, count));
  const oneCpu = timeline.busy_unit === "ns" ? ((timeline.end - timeline.start) * 1e9) / slices : 0;
  const isOneThread = oneCpu && lanes[0]?.[1] !== timeline.all;
  const top = isOneThread
    ? oneCpu
    : Math.max(oneCpu, ...busy.map((columns) => Math.max(...columns)));
  const [busyColor, waitingColor] = [themeValue("busy"), themeValue("waiting")];
  lanes.forEach(([canvas, lane], index) => {
    const context = prepareCanvas(canvas, width, height);
    const waiting = lane.waiting && lane !== timeline.all ? columnsOf(lane.waiting, count) : [];
    const hatching = stripes(context, waitingColor);
    busy[index].forEach((value, column) => {
      const left = Math.round((column * width) / count);
      const columnWidth = Math.round(((column + 1) * width) / count) - left;
      const busyHeight = value && Math.max(1, Math.min(1, value / top) * height);
      const waitingHeight = Math.min(height - busyHeight, ((waiting[column] ?? 0) / top) * height);
      context.fillStyle = hatching;
      context.fillRect(left, height - busyHeight - waitingHeight, columnWidth, waitingHeight);
      context.fillStyle = busyColor;
      context.fillRect(left, height - busyHeight, columnWidth, busyHeight);
    });
  });
}

/**
 * For a profile without times, each lane is a bar of its cost.
 * @param {[HTMLCanvasElement, Lane][]} lanes @param {number} width @param {number} height
 */
export function paintTotals(lanes, width, height) {
  const most = Math.max(...lanes.map(([, lane]) => Math.abs(lane.total)), 1);
  for (const [canvas, lane] of lanes) {
    const context = prepareCanvas(canvas, width, height);
    context.fillStyle = themeValue("busy");
    context.fillRect(0, height / 4, (Math.abs(lane.total) / most) * width, height / 2);
  }
}

/** @param {Timeline} timeline @param {number} most */
export function roundMoments({ start, end, on_calendar: onCalendar }, most) {
  const least = (end - start) / Math.max(1, most);
  const power = 10 ** Math.floor(Math.log10(least));
  const decimal =
    [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least) ?? least;
  const onClock = CLOCK_STEPS.find((step) => step >= least) ?? Math.ceil(least / 86400) * 86400;
  const step = onCalendar && least > 10 ? onClock : decimal;
  const zone = onCalendar ? new Date(start * 1000).getTimezoneOffset() * 60 : 0;
  const first = Math.ceil((start - zone) / step) * step + zone;
  const length = Math.max(0, Math.floor((end - first) / step) + 1);
  return { step, moments: Array.from({ length }, (_, index) => first + index * step) };
}
