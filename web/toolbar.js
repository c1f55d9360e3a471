// The tabs, the tools of the present view, and a chip for each filter in force.
import { overview } from "./api.js";
import { fill, make, part, span, update } from "./dom.js";
import { FILTERS, linkTo, listOf, state, toggling } from "./state.js";
import { shownTimeline } from "./timeline.js";
import { formatMoment } from "./units.js";
import { searchBox } from "./widgets.js";

/** @import { State } from "./state.js" */
/** @import { View } from "./types.js" */

const CHIP_TITLES = {
  pid: "process",
  tid: "thread",
  process: "process",
  thread: "thread",
  focus: "focus",
  exclude: "hide",
};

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

/** @param {string} title @param {string} text @param {State} removal */
const chip = (title, text, removal) =>
  make(
    "a",
    { className: "chip", href: linkTo(removal), title: `Remove this filter: ${text}` },
    span("label", title),
    span("name", text),
  );

function rangeChip() {
  const { start = 0, end = 1, on_calendar: onCalendar = false } = shownTimeline ?? {};
  const step = Math.abs(Number(state.until ?? end) - Number(state.since ?? start)) / 100 || 1;
  /** @type {(time: string | undefined, otherwise: string) => string} */
  const moment = (time, otherwise) =>
    time ? formatMoment(Number(time), step, onCalendar) : otherwise;
  const text = `${moment(state.since, "start")} – ${moment(state.until, "end")}`;
  return chip("time", text, { since: "", until: "" });
}

/** @param {string} pattern */
const withoutEscapes = (pattern) =>
  /^\^.*\$$/s.test(pattern) ? pattern.slice(1, -1).replace(/\\(.)/g, "$1") : pattern;

export const isFiltered = () => FILTERS.some((key) => state[key]);

export const clearingFilters = () => linkTo(Object.fromEntries(FILTERS.map((key) => [key, ""])));

export function drawFilters() {
  const keys = /** @type {(keyof CHIP_TITLES)[]} */ (Object.keys(CHIP_TITLES));
  const chips = [
    ...(state.since || state.until ? [rangeChip()] : []),
    ...keys.flatMap((key) =>
      listOf(key).map((item) => chip(CHIP_TITLES[key], withoutEscapes(item), toggling(key, item))),
    ),
  ];
  update(
    part("filters"),
    overview.filters !== "" && span("hint", overview.filters),
    ...chips,
    chips.length > 1 && make("a", { href: clearingFilters() }, "Clear all"),
  );
}
