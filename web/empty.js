// What to say in place of a view that has no cost to show.
import { chosenMetric, overview } from "./api.js";
import { make } from "./dom.js";
import { hasRange, isFiltered, NO_FILTERS } from "./filters.js";
import { linkTo } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Head } from "./types.js" */
/** @typedef {[title: string, ...details: Child[]]} Message */

const offerWaits = () =>
  overview.metrics?.includes("wait") &&
  ["cpu", "samples"].includes(chosenMetric()) &&
  make("a", { href: linkTo({ metric: "wait" }) }, "Show the waits instead");

/** @param {Head} head @returns {Message} */
function describeNoLeaks({ gaps }) {
  if (overview.is_live) return ["No leaks yet", "They are searched for at marks and at the end."];
  if (gaps.some(({ kind }) => kind !== "filtered"))
    return ["No leaks were found", "The profile has gaps, so there may be some."];
  return ["No leaks", "Every block was freed, or can still be reached."];
}

/** @param {Head | undefined} head Absent while there is no data. @returns {Message} */
export function describeEmpty(head) {
  const isFilteredOut = head && (head.unfiltered_total || (head.is_level && hasRange()));
  if (isFilteredOut && isFiltered())
    return [
      "Nothing matches these filters",
      offerWaits(),
      make("a", { href: linkTo(NO_FILTERS) }, "Clear them"),
    ];
  const wasCut = head?.gaps.some(({ kind }) => kind === "filtered");
  if (wasCut) return ["Nothing matches the filters of the export", offerWaits()];
  if (isFilteredOut) return ["Nothing matches the filters of the command line", offerWaits()];
  if (head?.metric.startsWith("leaked-")) return describeNoLeaks(head);
  if (head?.is_level)
    return [`Nothing is left of ${head.metric}`, "All that was taken has been given back."];
  if (!head || overview.is_live)
    return [
      "No samples yet",
      "They appear here as soon as the profiler writes them.",
      overview.trouble,
    ];
  if (head.samples === undefined) return [`Nothing was counted for ${head.metric}`];
  const isOfCpu = ["cpu", "samples"].includes(head.metric);
  return isOfCpu
    ? ["No samples", "The program ended too soon, or hardly used the CPU.", offerWaits()]
    : [`No samples of ${head.metric}`];
}
