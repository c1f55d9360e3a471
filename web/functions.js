// The list beside the views that are about one function, and which function that is.
import { fill, figure, make, span } from "./dom.js";
import { choosing, identityOf, isChosen, labelOf, searchMatcher } from "./names.js";
import { go, state } from "./state.js";
import { showSubject } from "./status.js";
import { formatCount, formatShareOf, formatValue } from "./units.js";
import { columnTitle, row, VirtualRows } from "./virtual_rows.js";
import { costFigure, withBar } from "./widgets.js";

/** @import { Calls, FunctionCost } from "./types.js" */

/**
 * The function of the URL or, if there is none such, the one with the most self cost.
 * @param {Calls} calls
 */
export function chosenFunction({ costs, functions }) {
  const named = costs.find(([fn]) => isChosen(identityOf(functions, fn)));
  const costliest = () =>
    costs.reduce((most, cost) => (Math.abs(cost[1]) > Math.abs(most[1]) ? cost : most));
  const isMissing = state.fn && !named;
  return {
    chosen: named ?? costliest(),
    notice: isMissing ? `${state.fn} has no cost here, so this is the costliest function` : "",
  };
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
      .filter(([fn]) => isMatch(names[fn], calls.functions.short_names[fn]))
      .sort((a, b) => Math.abs(b[this.field]) - Math.abs(a[this.field]) || b[2] - a[2]);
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
      element.onclick = () => go(choosing(identityOf(calls.functions, fn)));
      return element;
    });
    const place = costs.indexOf(chosen);
    this.#list.steer(
      () => place,
      (index) => go(choosing(identityOf(calls.functions, costs[index][0])), true),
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
    showSubject({ ...identityOf(calls.functions, fn), figures, isFunction: kinds[fn] !== "cut" });
  }
}
