// How the URL spells a chosen function, thread or span. src/viewer/choices.c reads the same.
import { FILTERS, listOf, state, toggling } from "./state.js";

/** @import { Identity } from "./names.js" */
/** @import { State } from "./state.js" */
/** @import { Span } from "./types.js" */

/** @type {State} */
export const NO_RANGE = { since: "", until: "", span: "" };

/** @type {State} */
export const NO_FILTERS = Object.fromEntries(FILTERS.map((key) => [key, ""]));

export const isFiltered = () => FILTERS.some((key) => state[key]);

export const hasRange = () => Boolean(state.since || state.until || state.span);

/** @param {Identity} identity */
export const spellFunction = ({ name, image = "", file = "" }) =>
  JSON.stringify([name, image, file]);

/**
 * Any other text is a name, in whatever image and file.
 * @param {string} text @returns {Identity}
 */
export function readFunction(text) {
  try {
    const [name, image, file] = text.startsWith('["') ? JSON.parse(text) : [text];
    return { name, image: image?.toString(), file: file?.toString() };
  } catch {
    return { name: text };
  }
}

/** @param {"focus" | "exclude"} key @param {Identity} identity */
export const isFilteredBy = (key, identity) => listOf(key).includes(spellFunction(identity));

/** @param {"pid" | "tid"} key @param {number} id @returns {State} */
export const togglingOwner = (key, id) => ({ pid: "", tid: "", ...toggling(key, String(id)) });

/** @param {Span} span @param {number} tid */
export const spellSpan = ({ start, duration, is_unfinished: isUnfinished, name }, tid) =>
  `${tid} ${start} ${duration} ${Number(isUnfinished)} ${name}`;

/** Its times are nanoseconds since the start. @param {string | undefined} text */
export function readSpan(text) {
  if (!text) return undefined;
  const words = text.split(" ");
  const [tid, start, duration, isUnfinished] = words.map(Number);
  return { tid, start, end: start + duration, isUnfinished, name: words.slice(4).join(" ") };
}
