// What the profile is, its metric, what is amiss with it, and the controls of the whole page.
import { chosenMetric, isDifference, overview } from "./api.js";
import { button, div, figure, fill, make, part, update } from "./dom.js";
import { go, state } from "./state.js";
import { formatValue } from "./units.js";
import { changeFigure, twoWay } from "./widgets.js";

/** @import { Head } from "./types.js" */

export let isPaused = false;

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (state.theme ? state.theme === "dark" : prefersDark.matches);

const metric = make("select", {
  ariaLabel: "Metric",
  onchange: () => go({ metric: metric.value }),
});
/** Ids differ between two runs, so a choice of threads does not carry over. */
const ALL_THREADS = { pid: "", tid: "", process: "", thread: "" };
const comparison = twoWay(
  [
    ["Merged", { diff: "0", ...ALL_THREADS }],
    ["Difference", { diff: "1", ...ALL_THREADS }],
  ],
  isDifference,
);
const live = button("Live", togglePause, "New data is shown as it comes. Click to pause.");
const theme = button("◐", () => go({ theme: isDark() ? "light" : "dark" }, true), "Light or dark");
const help = button("?", showHelp, "Keys and colours");
live.className = "live";
theme.className = help.className = "icon";
theme.ariaLabel = theme.title;
help.ariaLabel = help.title;

function togglePause() {
  isPaused = !isPaused;
  live.textContent = isPaused ? "Paused" : "Live";
  live.classList.toggle("paused", isPaused);
}

export function hideLive() {
  live.hidden = true;
}

export function showHelp() {
  /** @type {HTMLDialogElement} */ (part("help")).showModal();
}

/** @param {() => void} redraw */
export function watchTheme(redraw) {
  prefersDark.onchange = redraw;
}

export function applyTheme() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
}

export function drawHeader() {
  const title =
    isDifference() && !overview.is_store
      ? overview.files.join(" → ")
      : overview.command || overview.files.join(" + ");
  document.title = `${title} · Tally`;
  update(part("title"), title);
  part("title").title = `${title}\n${overview.files.join("\n")}`;
  if (!part("options").childElementCount)
    fill(part("options"), live, comparison, metric, theme, help);
  update(metric, ...(overview.metrics ?? []).map((name) => new Option(name)));
  metric.value = chosenMetric();
  metric.hidden = metric.length < 2;
  comparison.hidden = !overview.can_compare || overview.is_store;
  live.hidden = !overview.is_live;
}

/** @param {Head} head */
function factsOf({ change, facts, old_facts: oldFacts, total, unit }) {
  const withoutTitle = overview.command ? facts.replace(`${overview.command} · `, "") : facts;
  if (!change) return [make("data", { value: String(total) }, withoutTitle)];
  /** @type {(side: "old" | "new", title?: string) => HTMLElement} */
  const sideOf = (side, title) =>
    make("span", { title }, `${side} `, figure(change[side], formatValue(change[side], unit)));
  return [sideOf("old", oldFacts), " → ", sideOf("new", facts), changeFigure(change, unit)];
}

/** @param {Head | undefined} head */
export function drawFacts(head) {
  update(part("facts"), ...(head ? factsOf(head) : []));
}

/** @param {(string | undefined)[]} texts Cut stacks, lost samples and the like. */
export function drawNotices(texts) {
  const distinct = [...new Set(texts)].filter(Boolean);
  update(part("notices"), ...distinct.map((text) => div("notice", text)));
}
