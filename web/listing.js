// Source and assembly of one function, with the cost of each line in the margin.
import { askCalls, askListings, isOffline } from "./api.js";
import { div, figure, fill, make, span } from "./dom.js";
import { chosenFunction, FunctionList } from "./functions.js";
import { choosing, identityOf } from "./names.js";
import { linkTo, state } from "./state.js";
import { formatCount } from "./units.js";
import { columnTitle, row, VirtualRows } from "./virtual_rows.js";
import { costFigure, twoWay, withBar } from "./widgets.js";

/** @import { Identity } from "./names.js" */
/** @import { Calls, FunctionCost, Head, ListingRow, Listings, View } from "./types.js" */

/** @param {ListingRow} line */
function codeOf(line) {
  const text = line.text ?? "";
  switch (line.kind) {
    case "call": {
      const callee = make(
        "a",
        { href: linkTo(choosing({ name: text })), title: text },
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
const linesOf = (answer, { name, image, file }) =>
  answer.listings
    .filter(
      (listing) =>
        listing.image === image && (listing.name === name ? listing.file === file : !isOffline),
    )
    .flatMap((listing) => [
      ...(listing.name === name
        ? []
        : [/** @type {const} */ ({ kind: "file", text: `in ${listing.name}` })]),
      ...listing.rows,
    ]);

/**
 * What cannot be listed becomes a note, so that the list of functions stays.
 * @param {Calls} calls @param {number} fn @param {boolean} asAssembly
 * @returns {Promise<{head: Head, lines: ListingRow[]}>}
 */
async function loadLines(calls, fn, asAssembly) {
  const identity = identityOf(calls.functions, fn);
  let text = isOffline
    ? `An exported page lists only the costliest functions${asAssembly ? " that were not inlined" : ""}.`
    : "The profile does not say where this function's code is.";
  try {
    for (const answer of await askListings(identity, asAssembly)) {
      const lines = linesOf(answer, identity);
      if (lines.length) return { head: answer, lines };
    }
  } catch (error) {
    text = /** @type {Error} */ (error).message;
  }
  return { head: calls, lines: [{ kind: "note", text }] };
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

  /** @param {Calls} calls @param {FunctionCost} chosen @param {ListingRow[]} lines */
  function draw(calls, chosen, lines) {
    const [fn, , total] = chosen;
    const hottest = lines.reduce((most, line) => Math.max(most, Math.abs(line.self ?? 0)), 0);
    const costliest = lines.reduce((most, line) => Math.max(most, Math.abs(line.total ?? 0)), 0);
    functions.draw(calls, chosen);
    list.show(lines.length, (index) => drawLine(lines[index], calls, hottest, total));
    const key = JSON.stringify(identityOf(calls.functions, fn));
    if (key === lastShown) return;
    lastShown = key;
    const [field, most] = hottest
      ? /** @type {const} */ (["self", hottest])
      : /** @type {const} */ (["total", costliest]);
    list.element.scrollTo(0, 0);
    list.reveal(lines.findIndex((line) => Math.abs(line[field] ?? 0) === most));
  }

  async function load() {
    const calls = await askCalls();
    if (!calls.costs.length) return { head: calls, isEmpty: true, draw() {} };
    const { chosen, notice } = chosenFunction(calls);
    const { head, lines } = await loadLines(calls, chosen[0], asAssembly);
    return { head, notice, draw: () => draw(calls, chosen, lines) };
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
