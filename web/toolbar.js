// The tabs, the tools of the present view, and a chip for each filter in force.
import { overview } from "./api.js";
import { fill, make, part, span, update } from "./dom.js";
import { NO_FILTERS, readFunction, readSpan } from "./filters.js";
import { linkTo, listOf, state, toggling } from "./state.js";
import { shownTimeline } from "./timeline.js";
import { formatMoment, formatValue } from "./units.js";
import { searchBox } from "./widgets.js";

/** @import { State } from "./state.js" */
/** @import { Head, View } from "./types.js" */

/** @type {Map<View, HTMLAnchorElement>} */
const tabs = new Map();
/** @type {View | undefined} */
let toolsOwner;

/** @param {View[]} views @param {View} present */
export function drawToolbar(views, present) {
  if (!tabs.size) {
    for (const view of views) tabs.set(view, make("a", {}, view.title));
    fill(part("tabs"), ...tabs.values());
    part("tools").after(searchBox);
  }
  for (const [view, tab] of tabs) {
    tab.href = linkTo({ view: view.name });
    tab.ariaCurrent = view === present ? "page" : null;
  }
  if (toolsOwner !== present) fill(part("tools"), ...present.tools);
  toolsOwner = present;
  searchBox.hidden = present.name === "control";
}

/** @param {string} title @param {string} text @param {State} removal @param {string} [remark] */
const chip = (title, text, removal, remark) =>
  make(
    "a",
    {
      className: "chip",
      href: linkTo(removal),
      title: `Remove this filter: ${text} ${remark ?? ""}`,
    },
    span("label", title),
    span("name", text),
    Boolean(remark) && span("image", remark),
  );

/** @param {string} [remark] */
function rangeChip(remark) {
  const { start = 0, end = 1, on_calendar: onCalendar = false } = shownTimeline ?? {};
  const step = Math.abs(Number(state.until ?? end) - Number(state.since ?? start)) / 100 || 1;
  /** @type {(time: string | undefined, otherwise: string) => string} */
  const moment = (time, otherwise) =>
    time ? formatMoment(Number(time), step, onCalendar) : otherwise;
  const text = `${moment(state.since, "start")} – ${moment(state.until, "end")}`;
  return chip("time", text, { since: "", until: "" }, remark);
}

/** @param {string} [remark] */
function spanChip(remark) {
  const call = readSpan(state.span);
  return (
    call &&
    chip("span", call.name, { span: "" }, remark ?? formatValue(call.end - call.start, "ns"))
  );
}

/** @param {"pid" | "tid"} key @param {string} id */
function ownerChip(key, id) {
  const lane = shownTimeline?.lanes.find((other) => String(other[key]) === id);
  const [title, name] = key === "pid" ? ["process", lane?.process] : ["thread", lane?.name];
  return chip(title, name ?? id, toggling(key, id), name && id);
}

/** @param {"focus" | "exclude"} key @param {string} text */
function functionChip(key, text) {
  const { name, image, file } = readFunction(text);
  const place = file?.split("/").pop() || image;
  return chip(key === "focus" ? "focus" : "hide", name, toggling(key, text), place);
}

/** @param {Head | undefined} head */
export function drawFilters(head) {
  const ofTimes = head?.is_peak ? "does not apply to a peak" : undefined;
  const chips = [
    Boolean(state.since || state.until) && rangeChip(ofTimes),
    spanChip(ofTimes),
    ...listOf("pid").map((id) => ownerChip("pid", id)),
    ...listOf("tid").map((id) => ownerChip("tid", id)),
    ...listOf("focus").map((text) => functionChip("focus", text)),
    ...listOf("exclude").map((text) => functionChip("exclude", text)),
  ].filter(Boolean);
  update(
    part("filters"),
    overview.filters !== "" && span("hint", overview.filters),
    ...chips,
    chips.length > 1 && make("a", { href: linkTo(NO_FILTERS) }, "Clear all"),
  );
}
