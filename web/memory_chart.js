// The heap and the resident memory of one process over time.
import { prepareCanvas, themeValue } from "./canvas.js";
import { formatValue } from "./units.js";

/** @import { Memory, Timeline } from "./types.js" */

const HEADROOM = 18;

/** The last value at or before a time. @param {Memory["heap"]} points @param {number} time */
export const valueAt = (points, time) => points.findLast((point) => point[0] <= time)?.[1] ?? 0;

/**
 * @param {HTMLCanvasElement} canvas @param {Timeline} timeline @param {Memory} memory
 * @param {number} width @param {number} height
 */
export function paintMemory(canvas, { start, end }, memory, width, height) {
  const context = prepareCanvas(canvas, width, height);
  const most = memory.rss.reduce((sofar, point) => Math.max(sofar, point[1]), memory.peak || 1);
  const xOf = (/** @type {number} */ time) => ((time - start) / (end - start)) * width;
  const yOf = (/** @type {number} */ bytes) => height - (bytes / most) * (height - HEADROOM);

  const lastTime = Math.max(memory.heap.at(-1)?.[0] ?? start, memory.rss.at(-1)?.[0] ?? start);

  /**
   * A point is recorded when the value changes, so it holds until the next.
   * @param {Memory["heap"]} points
   */
  const trace = (points) => {
    context.beginPath();
    points.forEach(([time, bytes], index) => {
      context.lineTo(xOf(time), yOf(bytes));
      context.lineTo(xOf(points[index + 1]?.[0] ?? lastTime), yOf(bytes));
    });
  };

  context.lineWidth = 1.5;
  context.lineJoin = "round";
  context.strokeStyle = context.fillStyle = themeValue("busy");
  trace(memory.heap);
  context.stroke();
  context.lineTo(xOf(lastTime), height);
  context.lineTo(xOf(memory.heap[0][0]), height);
  context.globalAlpha = 0.25;
  context.fill();
  context.globalAlpha = 1;

  context.strokeStyle = themeValue("muted");
  context.setLineDash([4, 3]);
  trace(memory.rss);
  context.stroke();

  const [x, y] = [xOf(memory.peak_time), yOf(memory.peak)];
  if (x < 0 || x > width) return;
  context.fillStyle = themeValue("text");
  context.beginPath();
  context.arc(x, y, 3, 0, 2 * Math.PI);
  context.fill();
  context.font = `600 11px ${themeValue("sans")}`;
  context.textAlign = x > width / 2 ? "right" : "left";
  const label = `peak ${formatValue(memory.peak, "bytes")}`;
  const labelX = x + (x > width / 2 ? -6 : 6);
  context.setLineDash([]);
  context.lineWidth = 5;
  context.strokeStyle = themeValue("raised");
  context.strokeText(label, labelX, y - 10);
  context.fillText(label, labelX, y - 10);
}
