// What the profile is, its metric, what is amiss with it, and the controls of the whole page.
import { chosenMetric, isDifference, isPaused, overview, showsOwn, togglePause } from "./api.js";
import { button, div, figure, fill, make, part, update } from "./dom.js";
import { go } from "./state.js";
import { formatValue } from "./units.js";
import { changeFigure, twoWay } from "./widgets.js";

/** @import { Head } from "./types.js" */

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** It is the reader's and not the URL's, so Back and links leave it alone. */
let chosenTheme = withStorage(() => localStorage.getItem("theme"));
const isDark = () => (chosenTheme ? chosenTheme === "dark" : prefersDark.matches);
let redraw = () => {};

const metric = make("select", {
  ariaLabel: "Metric",
  onchange: () => go({ metric: metric.value }),
});
/** Ids differ between two runs, so a choice of threads does not carry over. */
const ALL_THREADS = { pid: "", tid: "", span: "" };
const comparison = twoWay(
  [
    ["Merged", { diff: "0", ...ALL_THREADS }],
    ["Difference", { diff: "1", ...ALL_THREADS }],
  ],
  isDifference,
);
const live = button("Live", pauseOrResume, "New data is shown as it comes. Click to pause.");
const theme = button("◐", toggleTheme, "Light or dark");
const own = button(
  "Own code",
  () => go({ own: showsOwn() ? "0" : "1", zoom: "" }),
  "Charge each cost to the innermost frame of your own code",
);
const help = button("?", showHelp, "Keys and colours");
live.className = "live";
own.className = "switch";
theme.className = help.className = "icon";
theme.ariaLabel = theme.title;
help.ariaLabel = help.title;

/** A browser may refuse it to a page. @template Result @param {() => Result} use */
function withStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

function toggleTheme() {
  const next = (chosenTheme = isDark() ? "light" : "dark");
  withStorage(() => localStorage.setItem("theme", next));
  redraw();
}

async function pauseOrResume() {
  const refreshing = togglePause();
  live.textContent = isPaused ? "Paused" : "Live";
  live.classList.toggle("paused", isPaused);
  if (await refreshing.catch(() => false)) redraw();
}

export function hideLive() {
  live.hidden = true;
}

export function showHelp() {
  /** @type {HTMLDialogElement} */ (part("help")).showModal();
}

/** @param {() => void} watcher Called after a change that the URL does not hold. */
export function watchHeader(watcher) {
  prefersDark.onchange = redraw = watcher;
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
    fill(part("options"), live, comparison, own, metric, theme, help);
  update(metric, ...(overview.metrics ?? []).map((name) => new Option(name)));
  metric.value = chosenMetric();
  metric.hidden = metric.length < 2;
  comparison.hidden = !overview.can_compare || overview.is_store;
  live.hidden = !overview.is_live && !isPaused;
  own.hidden = !overview.metrics;
  own.ariaPressed = String(showsOwn());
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
