// Controls that show a part of the state and change it. Each is made once and keeps its focus.
import { button, figure, make, span } from "./dom.js";
import { go, state, watch } from "./state.js";
import { formatChange, formatGrowth, formatShareOf, formatValue } from "./units.js";

/** @import { State } from "./state.js" */
/** @import { Change, Head } from "./types.js" */

/** @type {(() => void)[]} */
const refreshers = [];

export function refreshWidgets() {
  for (const refresh of refreshers) refresh();
}

/**
 * A switch between two states.
 * @param {[label: string, changes: State][]} sides
 * @param {() => boolean} isSecond
 */
export function twoWay(sides, isSecond) {
  const buttons = sides.map(([label, changes]) => button(label, () => go(changes)));
  refreshers.push(() => {
    buttons.forEach((side, index) => (side.ariaPressed = String(Boolean(index) === isSecond())));
  });
  return make("div", { className: "two-way", role: "group" }, ...buttons);
}

/**
 * What the last keys did to the search, if they were the last change of all. Back passes over the
 * letters of one search, but stops at a search that was then deleted or typed over.
 * @type {"typing" | "deleting" | undefined}
 */
let editing;

function search() {
  const [before, text] = [state.q ?? "", searchBox.value];
  const edit = text.startsWith(before)
    ? "typing"
    : before.startsWith(text)
      ? "deleting"
      : undefined;
  go({ q: text }, Boolean(edit) && (editing === edit || editing === "deleting"));
  editing = edit ?? "typing";
}

export const searchBox = make("input", {
  type: "search",
  placeholder: "Search  /",
  ariaLabel: "Search names, by text or regular expression",
  spellcheck: false,
  value: state.q ?? "",
  oninput: search,
  onblur: () => (editing = undefined),
});
watch(() => {
  editing = undefined;
  if (searchBox.value !== (state.q ?? "")) searchBox.value = state.q ?? "";
});

/** @param {number} value @param {Head} head */
export const costFigure = (value, head) =>
  span(
    "cost",
    figure(
      value,
      (value > 0 && head.magnitude !== head.total && !head.is_maximum ? "+" : "") +
        formatValue(value, head.unit),
    ),
    span("share", formatShareOf(value, head)),
  );

/** @param {Pick<Change, "old" | "new"> & Partial<Change>} costs @param {string} unit */
export function changeFigure(costs, unit) {
  const change = costs.new - costs.old;
  const isNoise = Boolean(change && costs.within_noise);
  const trend = isNoise || !change ? "steady" : change > 0 ? "grew" : "shrank";
  const text = isNoise ? formatChange(change, unit).replace(/^./, "≈") : formatChange(change, unit);
  const element = span(`cost ${trend}`, figure(change, text), span("share", formatGrowth(costs)));
  if (isNoise) element.title = "Within the noise of sampling";
  return element;
}

/**
 * Draws a bar behind an element's text.
 * @template {HTMLElement} Bar
 * @param {Bar} element @param {number} part Of the full length.
 */
export function withBar(element, part) {
  element.classList.add("bar");
  element.style.setProperty("--part", String(Math.min(1, Math.abs(part) || 0)));
  return element;
}
