// The sortable table of functions, images, files and so on, and of their changes.
import { askTable, overview } from "./api.js";
import { button, figure, make, span, update } from "./dom.js";
import { spellFunction, togglingOwner } from "./filters.js";
import { choosing, findMatches, isChosen, labelsOf } from "./names.js";
import { go, listOf, state } from "./state.js";
import { showSubject } from "./status.js";
import { formatCount, formatShare, formatValue } from "./units.js";
import { columnTitle, row, VirtualRows } from "./virtual_rows.js";
import { changeFigure, costFigure, withBar } from "./widgets.js";

/** @import { Change, Cost, Table, TableRow, View } from "./types.js" */

/**
 * @typedef {TableRow & {
 *   label: string, shortName: string, shortVia?: string, functionFile?: string,
 * }} Entry
 * @typedef {object} Column
 * @property {string} name In the URL.
 * @property {string} title
 * @property {"cost" | "number" | "name" | "image"} kind
 * @property {(entry: Entry) => number | string} keyOf
 * @property {(entry: Entry) => HTMLElement} cellOf
 */

const list = new VirtualRows("table", "Costs", 26);
const rowCount = make("output", { className: "matched" });
const grouping = make("select", {
  ariaLabel: "Group by",
  onchange: () => go({ by: grouping.value, sort: "" }),
});

const chosenGrouping = () => state.by ?? "function";

/** @param {Cost} cost */
const numberOf = (cost) => (typeof cost === "number" ? cost : (cost?.change ?? 0));

/** @param {string} word */
const capitalized = (word) => word[0].toUpperCase() + word.slice(1);

/** @param {Table} table @param {"self" | "total"} field @returns {Column} */
function costColumn(table, field) {
  const most = table.rows.reduce(
    (sofar, entry) => Math.max(sofar, Math.abs(numberOf(entry[field]))),
    0,
  );
  return {
    name: field,
    title: capitalized(table.change ? `${field} change` : field),
    kind: "cost",
    keyOf: (entry) => Math.abs(numberOf(entry[field])),
    cellOf({ [field]: cost }) {
      if (cost == null) return span("cost");
      const cell =
        typeof cost === "number" ? costFigure(cost, table) : changeFigure(cost, table.unit);
      return withBar(cell, numberOf(cost) / most);
    },
  };
}

/** @param {Table} table @param {"old" | "new"} side @returns {Column} */
function sideColumn(table, side) {
  const keyOf = (/** @type {Entry} */ entry) => /** @type {Change?} */ (entry.self)?.[side] ?? 0;
  const cellOf = (/** @type {Entry} */ entry) =>
    span("number", figure(keyOf(entry), formatValue(keyOf(entry), table.unit)));
  return { name: side, title: `${capitalized(side)} self`, kind: "number", keyOf, cellOf };
}

/** @type {Column} */
const callsColumn = {
  name: "calls",
  title: "Calls",
  kind: "number",
  keyOf: (entry) => numberOf(entry.calls),
  cellOf({ calls }) {
    const count = numberOf(calls);
    const sign = typeof calls === "object" && count > 0 ? "+" : "";
    return span("number", count !== 0 && figure(count, sign + formatCount(count)));
  },
};

/** @param {Entry} entry */
const placeOf = (entry) =>
  [entry.function && (entry.shortName || entry.function), entry.image].filter(Boolean).join(" · ");

/** What else most of an own function's self cost was spent in. @param {Entry} entry */
function viaOf({ via, shortVia, via_cost: cost = 0, self }) {
  const share = cost / numberOf(self);
  const part = share > 0 && share < 1 ? ` ${formatShare(share)}` : "";
  return via && make("span", { className: "via", title: via }, `via ${shortVia || via}${part}`);
}

/** Its costs are those of all the functions that have its code. @param {Entry} entry */
const aliasesOf = ({ aliases }) =>
  aliases && make("span", { className: "via", title: aliases.join("\n") }, "shared");

/** @param {Entry} entry @returns {["pid" | "tid", number] | undefined} */
const ownerOf = ({ pid, tid }) =>
  tid !== undefined ? ["tid", tid] : pid !== undefined ? ["pid", pid] : undefined;

/** @param {Table} table @returns {Column[]} */
function columnsOf(table) {
  const by = chosenGrouping();
  /** @type {Column} */
  const name = {
    name: "name",
    title: by === "cpu" ? "CPU" : capitalized(by),
    kind: "name",
    keyOf: (entry) => entry.label,
    cellOf: (entry) =>
      make(
        "span",
        { className: "name", title: entry.name },
        entry.label,
        viaOf(entry),
        aliasesOf(entry),
        ownerOf(entry) && span("id", String(ownerOf(entry)?.[1])),
      ),
  };
  /** @type {Column} */
  const image = {
    name: "image",
    title: by === "line" || by === "address" ? "Function and image" : "Image",
    kind: "image",
    keyOf: placeOf,
    cellOf: (entry) => make("span", { className: "image", title: placeOf(entry) }, placeOf(entry)),
  };
  return [
    costColumn(table, "self"),
    ...(table.change ? [sideColumn(table, "old"), sideColumn(table, "new")] : []),
    costColumn(table, "total"),
    ...(table.rows.some((entry) => entry.calls) ? [callsColumn] : []),
    name,
    ...(by !== "image" && table.rows.some((entry) => entry.image) ? [image] : []),
  ];
}

/** Figures start with the largest and names with A; a "-" in the URL turns that over. */
function sortOrder(/** @type {Column[]} */ columns) {
  const isReversed = Boolean(state.sort?.startsWith("-"));
  const column = columns.find(({ name }) => name === state.sort?.replace("-", "")) ?? columns[0];
  const isText = column.kind === "name" || column.kind === "image";
  return { column, isReversed, direction: isText === isReversed ? -1 : 1 };
}

/** @param {Table} table @param {Column[]} columns @returns {Entry[]} */
function entriesOf(table, columns) {
  const matches = findMatches(
    table.rows.map((entry) => entry.name),
    table.short_names,
  );
  const { column, direction } = sortOrder(columns);
  const byFunction = chosenGrouping() === "function";
  const commands = chosenGrouping() === "command" ? table.short_names : [];
  const labels = byFunction ? labelsOf(table.rows, table.short_names) : commands;
  return table.rows
    .map((entry, index) => ({
      ...entry,
      label: labels[index] || entry.name,
      shortName: table.short_names[index],
      shortVia: table.short_vias?.[index],
      functionFile: table.function_files?.[index],
    }))
    .filter((_, index) => matches[index])
    .sort((a, b) => {
      const [first, second] = [column.keyOf(a), column.keyOf(b)];
      return first < second ? -direction : first > second ? direction : 0;
    });
}

/** @param {Column[]} columns */
function drawHeading(columns) {
  const order = sortOrder(columns);
  const titles = columns.map((column) => {
    const isSorted = column === order.column;
    const sort = (isSorted && !order.isReversed ? "-" : "") + column.name;
    const title = columnTitle(
      column.kind,
      button(column.title, () => go({ sort })),
    );
    if (isSorted) title.ariaSort = order.direction > 0 ? "ascending" : "descending";
    return title;
  });
  update(list.heading, ...titles);
}

/** A line's file need not be its function's. @param {Entry} entry */
const functionOf = (entry) =>
  chosenGrouping() === "function"
    ? entry
    : { name: entry.function ?? "", image: entry.image, file: entry.functionFile };

/** @param {Entry} entry */
function isOfChosen(entry) {
  const owner = ownerOf(entry);
  return owner ? listOf(owner[0]).includes(String(owner[1])) : isChosen(functionOf(entry));
}

/** @param {Entry} entry @param {boolean} isSlight */
function choose(entry, isSlight) {
  const owner = ownerOf(entry);
  if (owner) go(togglingOwner(...owner));
  else if (functionOf(entry).name) go(choosing(functionOf(entry)), isSlight);
}

/**
 * @param {Entry[]} entries @param {Column[]} costs The columns whose figures are the function's.
 */
function showChosen(entries, costs) {
  if (entries.some(ownerOf))
    return showSubject(`Choose a ${chosenGrouping()} to keep only its costs.`);
  const chosen = entries.find(isOfChosen);
  if (!chosen) return showSubject("Choose a function to see its calls and its source.");
  const { name, image, file } = functionOf(chosen);
  showSubject({
    name,
    image,
    file,
    isFunction: true,
    figures: costs.map(({ title, cellOf }) => [title.toLowerCase(), cellOf(chosen)]),
  });
}

/** @type {{table: Table, key: string, columns: Column[], entries: Entry[]} | undefined} */
let shown;
let revealed = "";

/** @param {Table} table */
function draw(table) {
  const key = `${state.by} ${state.sort} ${state.q}`;
  if (shown?.table !== table || shown.key !== key) {
    const columns = columnsOf(table);
    if (shown?.key !== key) list.element.scrollTop = 0;
    shown = { table, key, columns, entries: entriesOf(table, columns) };
    drawHeading(columns);
  }
  const { columns, entries } = shown;
  update(grouping, ...overview.groupings.map((by) => new Option(`By ${by}`, by)));
  grouping.value = chosenGrouping();
  update(
    rowCount,
    `${state.q ? `${formatCount(entries.length)} of ` : ""}${formatCount(table.rows.length)} rows`,
  );
  list.show(entries.length, (index) => {
    const entry = entries[index];
    const element = row(
      isOfChosen(entry) ? "chosen" : "",
      ...columns.map(({ cellOf }) => cellOf(entry)),
    );
    element.dataset.key = spellFunction(entry) + ownerOf(entry);
    element.onclick = () => choose(entry, false);
    return element;
  });
  const byFunction = chosenGrouping() === "function";
  if (byFunction)
    list.steer(
      () => entries.findIndex(isOfChosen),
      (index) => choose(entries[index], true),
    );
  else list.element.onkeydown = null;
  const [place, choice] = [
    entries.findIndex(isOfChosen),
    `${state.fn} ${state.image} ${state.file}`,
  ];
  if (place >= 0 && choice !== revealed) list.reveal(place);
  revealed = choice;
  showChosen(entries, byFunction ? columns.filter(({ kind }) => kind === "cost") : []);
}

/** @type {View} */
export const tableView = {
  name: "table",
  title: "Table",
  element: list.element,
  tools: [rowCount, grouping],
  async load() {
    const table = await askTable(chosenGrouping());
    return { head: table, isEmpty: !table.rows.length, draw: () => draw(table) };
  },
};
