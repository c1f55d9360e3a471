// The list beside the views that are about one function, and which function that is.
import { askCalls, isDifference } from "./api.js";
import { fill, figure, make, span } from "./dom.js";
import { spellFunction } from "./filters.js";
import { choosing, findMatches, identityOf, isChosen, labelOf } from "./names.js";
import { costsKey, go, state } from "./state.js";
import { showSubject } from "./status.js";
import { formatCount, formatShareOf, formatValue } from "./units.js";
import { columnTitle, row, VirtualRows } from "./virtual_rows.js";
import { costFigure, withBar } from "./widgets.js";

/** @import { Calls, FunctionCost } from "./types.js" */

/** @param {Calls} calls */
const findChosen = ({ costs, functions }) =>
  costs.find(([fn]) => isChosen(identityOf(functions, fn)));

let lastDefault = { key: "", text: "" };

/**
 * The one with the most self cost. New samples do not take it from under the reader.
 * @param {Calls} calls
 */
function findDefault({ costs, functions }) {
  const spell = (/** @type {FunctionCost} */ [fn]) => spellFunction(identityOf(functions, fn));
  const same =
    lastDefault.key === costsKey() && costs.find((cost) => spell(cost) === lastDefault.text);
  const found =
    same || costs.reduce((most, cost) => (Math.abs(cost[1]) > Math.abs(most[1]) ? cost : most));
  lastDefault = { key: costsKey(), text: spell(found) };
  return found;
}

/**
 * The function of the URL, from the old side of a difference if it is gone, or else the costliest.
 * @returns {Promise<{calls: Calls, chosen?: FunctionCost, notice?: string, isOld?: boolean}>}
 */
export async function loadChosen() {
  const calls = await askCalls();
  const chosen = findChosen(calls);
  if (chosen) return { calls, chosen };
  const old = state.fn && isDifference() ? await askCalls(true) : undefined;
  const gone = old && findChosen(old);
  if (gone)
    return {
      calls: old,
      chosen: gone,
      isOld: true,
      notice: `${state.fn} has no cost in the new profile`,
    };
  const notice = state.fn && `${state.fn} has no cost here, so this is the costliest function`;
  return calls.costs.length ? { calls, chosen: findDefault(calls), notice } : { calls };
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
    const matches = findMatches(names, calls.functions.short_names);
    const costs = calls.costs
      .filter(([fn]) => matches[fn])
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
      element.dataset.key = spellFunction(identityOf(calls.functions, fn));
      element.onclick = () => go(choosing(identityOf(calls.functions, fn)));
      return element;
    });
    const place = costs.indexOf(chosen);
    this.#list.steer(
      () => place,
      (index) => go(choosing(identityOf(calls.functions, costs[index][0])), true),
    );
    const [fn, self, total, count] = chosen;
    const key = spellFunction(identityOf(calls.functions, fn)) + costsKey();
    if (this.#revealed !== key) this.#list.reveal(Math.max(0, place));
    this.#revealed = key;
    /** @type {[string, Node][]} */
    const figures = [
      ["total", costFigure(total, calls)],
      ["self", costFigure(self, calls)],
    ];
    if (calls.has_calls) figures.push(["calls", figure(count, formatCount(count))]);
    showSubject({ ...identityOf(calls.functions, fn), figures, isFunction: kinds[fn] !== "cut" });
  }
}
