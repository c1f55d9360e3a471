// The list beside the views that are about one function, and which function that is.
import { fill, figure, make, span } from "./dom.js";
import { go, state } from "./state.js";
import { showSubject } from "./status.js";
import { formatCount, formatShareOf, formatValue } from "./units.js";
import { columnTitle, row, VirtualRows } from "./virtual_rows.js";
import { costFigure, searchMatcher, withBar } from "./widgets.js";

/** @import { State } from "./state.js" */
/** @import { Calls, FunctionCost } from "./types.js" */

/** @param {Calls} calls @param {number} fn */
export const labelOf = ({ functions }, fn) => functions.short_names[fn] || functions.names[fn];

/** @param {Calls} calls @param {number} fn @returns {State} */
export const choosing = ({ functions }, fn) => ({
  fn: functions.names[fn],
  image: functions.images[fn],
});

/**
 * The function of the URL or, if the filters left none such, the one with the most self cost.
 * @param {Calls} calls
 */
export function chosenFunction({ costs, functions }) {
  const named = costs.filter(([fn]) => functions.names[fn] === state.fn);
  return (
    named.find(([fn]) => functions.images[fn] === (state.image ?? "")) ??
    named[0] ??
    costs.reduce((most, cost) => (Math.abs(cost[1]) > Math.abs(most[1]) ? cost : most))
  );
}

export class FunctionList {
  #list = new VirtualRows("functions", "Functions", 26);
  #revealed = "";
  element = this.#list.element;

  /** @param {"self" | "total"} order */
  constructor(order) {
    this.field = order === "self" ? 1 : 2;
    const title = order === "self" ? "Self" : "Total";
    fill(this.#list.heading, columnTitle("number", title), columnTitle("name", "Function"));
  }

  /** @param {Calls} calls @param {FunctionCost} chosen */
  draw(calls, chosen) {
    const { names, images, kinds } = calls.functions;
    const isMatch = searchMatcher();
    const costs = calls.costs
      .filter(([fn]) => isMatch(names[fn]))
      .sort((a, b) => b[this.field] - a[this.field] || b[2] - a[2]);
    this.#list.show(costs.length, (index) => {
      const [fn] = costs[index];
      const cost = costs[index][this.field];
      const text = formatShareOf(cost, calls) || formatValue(cost, calls.unit);
      const element = row(
        costs[index] === chosen ? "chosen" : "",
        withBar(span("number", figure(cost, text)), cost / costs[0][this.field]),
        make(
          "span",
          { className: "name", title: `${names[fn]}\n${images[fn]}` },
          labelOf(calls, fn),
        ),
      );
      element.onclick = () => go(choosing(calls, fn));
      return element;
    });
    const place = costs.indexOf(chosen);
    this.#list.steer(
      () => place,
      (index) => go(choosing(calls, costs[index][0]), true),
    );
    const [fn, self, total, count] = chosen;
    if (this.#revealed !== names[fn]) this.#list.reveal(Math.max(0, place));
    this.#revealed = names[fn];
    /** @type {[string, Node][]} */
    const figures = [
      ["total", costFigure(total, calls)],
      ["self", costFigure(self, calls)],
    ];
    if (calls.has_calls) figures.push(["calls", figure(count, formatCount(count))]);
    showSubject({ name: names[fn], image: images[fn], figures, isFunction: kinds[fn] !== "cut" });
  }
}
