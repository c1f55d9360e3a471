// Figures read as they do on the command line (src/text/units.c).

/** @import { Change, Head } from "./types.js" */

/** @param {number} count */
export const formatCount = (count) => Math.round(count).toLocaleString("en-US");

/** @param {number} nanoseconds Not negative. */
function formatTime(nanoseconds) {
  let value = nanoseconds;
  for (const unit of ["ns", "µs", "ms"]) {
    if (value < 999.5) return `${value.toFixed(unit !== "ns" && value < 9.95 ? 1 : 0)} ${unit}`;
    value /= 1000;
  }
  return `${value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} s`;
}

/** @param {number} bytes Not negative. */
function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let value = bytes;
  let step = 0;
  for (; value >= 1023.95 && step < units.length - 1; step++) value /= 1024;
  return `${value.toFixed(step ? 1 : 0)} ${units[step]}`;
}

/** @param {number} value @param {string} unit @returns {string} */
export function formatValue(value, unit) {
  if (value < 0) return `-${formatValue(-value, unit)}`;
  if (value && unit === "ns") return formatTime(value);
  if (value && unit === "bytes") return formatBytes(value);
  if (unit === "millionths") return String(value / 1e6);
  return formatCount(value);
}

/** Only nothing reads 0%, and only the whole 100%. @param {number} share */
export function formatShare(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share > 0.999 && share < 1) return "99.9%";
  return `${(share * 100).toFixed(1)}%`;
}

/** @param {number} value @param {Head} head */
export const formatShareOf = (value, head) =>
  head.has_shares && head.total ? formatShare(value / head.total) : "";

/** @param {number} change @param {string} unit */
export const formatChange = (change, unit) =>
  change ? `${change > 0 ? "▲ +" : "▼ "}${formatValue(change, unit)}` : "0";

/** @param {Pick<Change, "old" | "new">} costs */
export function formatGrowth(costs) {
  if (costs.old === costs.new) return "";
  if (!costs.old) return "new";
  if (!costs.new) return "gone";
  const percent = (100 * (costs.new - costs.old)) / Math.abs(costs.old);
  return `${percent > 0 ? "+" : ""}${percent.toFixed(Math.abs(percent) < 999.5 ? 1 : 0)}%`;
}

/**
 * A moment, with as many digits as tell it from one that is `step` seconds away.
 * @param {number} time @param {number} step @param {boolean} onCalendar
 */
export function formatMoment(time, step, onCalendar) {
  const digits = Math.min(6, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)));
  if (!onCalendar) return `${time.toFixed(digits)} s`;
  const fraction = digits ? (time % 1).toFixed(digits).slice(1) : "";
  return (
    new Date(time * 1000).toLocaleString("en-GB", {
      ...(step >= 3 * 3600 && { month: "short", day: "numeric" }),
      hour: "2-digit",
      minute: "2-digit",
      ...(step < 60 && { second: "2-digit" }),
    }) + fraction
  );
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  const pad = (/** @type {number} */ part) => String(Math.floor(part) % 60).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${pad(seconds / 60)}:${pad(seconds)}`;
}
