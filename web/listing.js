// Source and assembly of one function, with the cost of each line in the margin.
import { askListings, filterSource, isWorkedOut } from "./api.js";
import { div, figure, fill, make, span } from "./dom.js";
import { isOffline } from "./exported.js";
import { spellFunction } from "./filters.js";
import { FunctionList, loadChosen } from "./functions.js";
import { choosing, identityOf } from "./names.js";
import { costsKey, linkTo, state } from "./state.js";
import { formatCount } from "./units.js";
import { columnTitle, row, VirtualRows } from "./virtual_rows.js";
import { costFigure, twoWay, withBar } from "./widgets.js";

/** @import { Identity } from "./names.js" */
/** @import { Calls, FunctionCost, Head, ListingRow, Listings, View } from "./types.js" */

const UNFILTERED_NOTICE =
  "the costs in the margin are those of the whole export; to filter them, use tally view";

/** @param {ListingRow} line */
function codeOf(line) {
  const text = line.text ?? "";
  switch (line.kind) {
    case "call": {
      const callee = make(
        "a",
        { href: linkTo(choosing(line.callee ?? { name: text })), title: text },
        line.short_name || text,
      );
      const times = line.calls ? ` ${formatCount(line.calls)}×` : "";
      return span("code", "→ ", callee, line.is_inlined ? " (inlined)" : times);
    }
    case "instruction": {
      const remarks = [line.target && `<${line.target}>`, line.comment].filter(Boolean);
      return span("code", span("loops", line.loops), text, span("remark", ` ${remarks.join(" ")}`));
    }
    case "origin":
      return span(
        "code",
        span("remark", `${line.file?.split("/").pop()}:${line.line}  `),
        text.trim(),
      );
    case "fold":
      return span("code", text || "⋯");
    default:
      return span("code", text);
  }
}

/** @param {ListingRow} line @param {Head} head @param {number} hottest @param {number} whole */
function drawLine(line, head, hottest, whole) {
  const { self = 0, total = 0 } = line;
  const heat = Math.abs(self / hottest) || 0;
  const showsTotal = total !== 0 && (total !== self || line.kind === "call");
  const totalCell = showsTotal ? costFigure(total, head) : span("cost");
  if (showsTotal && line.is_bound) totalCell.prepend("≤ ");
  const place = line.address ?? (line.kind === "line" && line.line ? String(line.line) : "");
  const element = row(
    line.kind,
    withBar(self ? costFigure(self, head) : span("cost"), heat),
    withBar(totalCell, showsTotal ? total / whole : 0),
    span("place", place && figure(line.address ? parseInt(place, 16) : Number(place), place)),
    codeOf(line),
  );
  element.style.setProperty("--heat", String(heat));
  return element;
}

/**
 * A function that was inlined has its machine code in others, which follow under their names.
 * @param {Listings} answer @param {Identity} identity @returns {ListingRow[]}
 */
const linesOf = (answer, identity) =>
  answer.listings.flatMap((listing) => {
    if (spellFunction(listing) === spellFunction(identity)) return listing.rows;
    return isOffline ? [] : [{ kind: "file", text: `in ${listing.name}` }, ...listing.rows];
  });

/**
 * What cannot be listed becomes a note, so that the list of functions stays.
 * @param {Calls} calls @param {number} fn @param {boolean} asAssembly @param {boolean} isOld
 * @returns {Promise<{head: Head, lines: ListingRow[]}>}
 */
async function loadLines(calls, fn, asAssembly, isOld) {
  const identity = identityOf(calls.functions, fn);
  let text = isOffline
    ? `An exported page lists only the costliest functions${asAssembly ? " that were not inlined" : ""}.`
    : "The profile does not say where this function's code is.";
  try {
    for (const answer of await askListings(identity, asAssembly, isOld)) {
      const lines = linesOf(answer, identity);
      if (!lines.length) continue;
      const filtered = isWorkedOut() && !asAssembly && (await filterSource(fn, lines));
      return filtered ? { head: calls, lines: filtered } : { head: answer, lines };
    }
  } catch (error) {
    text = /** @type {Error} */ (error).message;
  }
  return { head: calls, lines: [{ kind: "note", text }] };
}

/** With what it calls. @param {ListingRow[]} lines */
function findCostliest(lines) {
  const costs = lines.map(({ kind, self = 0, total = 0 }) =>
    kind === "line" || kind === "instruction" ? Math.max(Math.abs(self), Math.abs(total)) : 0,
  );
  return costs.reduce((best, cost, index) => (cost > costs[best] ? index : best), 0);
}

/**
 * @param {"source" | "assembly"} name @param {string} title @param {HTMLElement[]} tools
 * @returns {View}
 */
function listingView(name, title, tools) {
  const asAssembly = name === "assembly";
  const functions = new FunctionList("self");
  const list = new VirtualRows(`listing ${name}`, title, 20);
  fill(
    list.heading,
    columnTitle("cost", "Self"),
    columnTitle("cost", "With callees"),
    columnTitle("place", asAssembly ? "Address" : "Line"),
    columnTitle("code", ""),
  );
  let lastShown = "";

  /**
   * @param {Calls} calls @param {FunctionCost} chosen @param {Head} head
   * @param {ListingRow[]} lines
   */
  function draw(calls, chosen, head, lines) {
    const hottest = lines.reduce((most, line) => Math.max(most, Math.abs(line.self ?? 0)), 0);
    const whole = lines.reduce(
      (most, line) => Math.max(most, Math.abs(line.total ?? 0)),
      Math.abs(chosen[2]),
    );
    functions.draw(calls, chosen);
    list.show(lines.length, (index) => drawLine(lines[index], head, hottest, whole));
    const key = spellFunction(identityOf(calls.functions, chosen[0])) + costsKey();
    if (key === lastShown) return;
    lastShown = key;
    list.element.scrollTo(0, 0);
    list.reveal(findCostliest(lines));
  }

  async function load() {
    const { calls, chosen, notice, isOld = false } = await loadChosen();
    if (!chosen) return { head: calls, isEmpty: true, draw() {} };
    const { head, lines } = await loadLines(calls, chosen[0], asAssembly, isOld);
    const isUnfiltered = isWorkedOut() && head !== calls;
    return {
      head: isUnfiltered ? calls : head,
      notice: isUnfiltered ? UNFILTERED_NOTICE : notice,
      isOld,
      draw: () => draw(calls, chosen, head, lines),
    };
  }

  return { name, title, element: div("beside", functions.element, list.element), tools, load };
}

const syntax = twoWay(
  [
    ["AT&T", { intel: "" }],
    ["Intel", { intel: "1" }],
  ],
  () => Boolean(state.intel),
);

export const sourceView = listingView("source", "Source", []);
export const assemblyView = listingView("assembly", "Assembly", isOffline ? [] : [syntax]);
