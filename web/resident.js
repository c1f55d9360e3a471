// What the resident memory of one process consists of.
import { div, figure, span } from "./dom.js";
import { formatMoment, formatValue } from "./units.js";

/** @import { Resident } from "./types.js" */

/** @param {number} bytes */
const size = (bytes) => figure(bytes, formatValue(bytes, "bytes"));

/** The last reading up to a time. @param {Resident} resident @param {number} until */
export function residentRow({ process, pid, parts, readings }, until) {
  const reading = readings.findLast(({ time }) => time <= until);
  if (!reading) return undefined;
  const bar = div("resident-bar");
  const keys = parts.flatMap(({ name, text }, index) => {
    const bytes = reading.parts[index];
    if (!bytes) return [];
    const piece = span(`part-${name}`);
    piece.style.flexGrow = String(bytes);
    piece.title = text;
    bar.append(piece);
    return [span(`key part-${name}`, size(bytes), ` ${text}`)];
  });
  const moment = span("hint", `at ${formatMoment(reading.time, 0.01, false)}`);
  const label = div("lane-label", span("", "resident ", size(reading.bytes)), moment);
  label.title = `${process} ${pid}`;
  return div("resident", label, div("resident-parts", bar, ...keys));
}
