// The callers and callees of one function, as lists and as a graph.
import { centerCallGraph, drawCallGraph } from "./call_graph.js";
import { div, figure, make, span, update } from "./dom.js";
import { spellFunction } from "./filters.js";
import { FunctionList, loadChosen } from "./functions.js";
import { choosing, identityOf, labelOf } from "./names.js";
import { linkTo } from "./state.js";
import { formatCount } from "./units.js";
import { columnTitle, row, VirtualRows } from "./virtual_rows.js";
import { costFigure, withBar } from "./widgets.js";

/** @import { Calls, FunctionCost, View } from "./types.js" */

const CALLER = 0;
const CALLEE = 1;

const functions = new FunctionList("total");
const graph = div("graph");
const callers = new VirtualRows("callers", "Callers", 26);
const callees = new VirtualRows("callees", "Callees", 26);
new ResizeObserver(() => centerCallGraph(graph)).observe(graph);

/**
 * @param {VirtualRows} list @param {Calls} answer @param {FunctionCost} chosen
 * @param {typeof CALLER | typeof CALLEE} end Which end of the calls to list.
 */
function drawList(list, answer, [subject, , total], end) {
  const calls = answer.calls
    .filter((call) => call[1 - end] === subject)
    .sort((a, b) => Math.abs(b[2]) - Math.abs(a[2]));
  const noun = end === CALLER ? "caller" : "callee";
  update(
    list.heading,
    columnTitle("cost", "Total"),
    answer.has_calls && columnTitle("number", "Calls"),
    columnTitle(
      "name",
      `${calls.length ? formatCount(calls.length) : "No"} ${noun}${calls.length === 1 ? "" : "s"}`,
    ),
  );
  list.show(calls.length, (index) => {
    const [, , cost, count, isRecursive] = calls[index];
    const fn = calls[index][end];
    const title = `${answer.functions.names[fn]}\n${answer.functions.images[fn]}`;
    const link = make(
      "a",
      { href: linkTo(choosing(identityOf(answer.functions, fn))), title },
      labelOf(answer, fn),
    );
    const element = row(
      "",
      withBar(costFigure(cost, answer), cost / Math.max(Math.abs(total), Math.abs(calls[0][2]))),
      ...(answer.has_calls ? [span("number", count > 0 && figure(count, formatCount(count)))] : []),
      span("name", link, isRecursive && span("tag", "recursive")),
    );
    element.dataset.key = spellFunction(identityOf(answer.functions, fn));
    return element;
  });
}

/** @param {Calls} answer @param {FunctionCost} chosen */
function draw(answer, chosen) {
  functions.draw(answer, chosen);
  drawList(callers, answer, chosen, CALLER);
  drawList(callees, answer, chosen, CALLEE);
  drawCallGraph(graph, answer, chosen[0]);
}

/** @type {View} */
export const callsView = {
  name: "calls",
  title: "Calls",
  element: div("beside", functions.element, div("calls", graph, callers.element, callees.element)),
  tools: [],
  async load() {
    const { calls, chosen, ...remarks } = await loadChosen();
    return { head: calls, isEmpty: !chosen, ...remarks, draw: () => chosen && draw(calls, chosen) };
  },
};
