// Draws the page from the state, again whenever the state or the files change.
import {
  holdsAssembly,
  isDifference,
  isOffline,
  isOverviewStale,
  overview,
  refreshOverview,
} from "./api.js";
import { callsView } from "./calls.js";
import { controlView } from "./control.js";
import { div, fill, make, part } from "./dom.js";
import { flameView } from "./flame.js";
import {
  applyTheme,
  drawFacts,
  drawHeader,
  drawNotices,
  hideLive,
  isPaused,
  showHelp,
  watchTheme,
} from "./header.js";
import { assemblyView, sourceView } from "./listing.js";
import { FILTERS, go, state, watch } from "./state.js";
import { hideTip, showSubject } from "./status.js";
import { tableView } from "./table.js";
import { loadTimeline } from "./timeline.js";
import { clearingFilters, drawFilters, drawToolbar, isFiltered } from "./toolbar.js";
import { formatValue } from "./units.js";
import { refreshWidgets, searchBox } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Loaded, View } from "./types.js" */

const POLL_MILLISECONDS = 1000;
const DIGIT_WIDTH = 8;

const stage = part("stage");
let latestDrawing = 0;
let isBehind = false;
/** @type {(string | undefined)[]} */
let notices = [];

const offeredViews = () => [
  flameView,
  tableView,
  callsView,
  sourceView,
  ...(holdsAssembly() ? [assemblyView] : []),
  ...(overview.has_control ? [controlView] : []),
];

const presentView = () => offeredViews().find((view) => view.name === state.view) ?? flameView;

/** An element that leaves the page forgets how far it was scrolled. */
const scrolled = /** @type {WeakMap<Element, number>} */ (new WeakMap());

/** @param {HTMLElement} element */
function putOnStage(element) {
  const scrollers = () => /** @type {HTMLElement[]} */ ([...stage.querySelectorAll("[tabindex]")]);
  for (const scroller of scrollers()) scrolled.set(scroller, scroller.scrollTop);
  hideTip();
  fill(stage, element);
  for (const scroller of scrollers()) scroller.scrollTop = scrolled.get(scroller) ?? 0;
  if (document.activeElement === document.body) scrollers()[0]?.focus();
}

/** @param {"empty" | "error"} kind @param {string} title @param {Child[]} details */
function showMessage(kind, title, ...details) {
  const role = kind === "error" ? "alert" : "status";
  const paragraphs = details.filter(Boolean).map((detail) => make("p", {}, detail));
  putOnStage(
    div("message", make("div", { className: kind, role }, make("h2", {}, title), ...paragraphs)),
  );
  showSubject("");
}

function showEmpty() {
  if (isFiltered())
    showMessage(
      "empty",
      "Nothing matches these filters",
      make("a", { href: clearingFilters() }, "Clear them"),
    );
  else if (overview.filters)
    showMessage("empty", "Nothing matches the filters of the command line");
  else if (overview.is_live || !overview.metrics)
    showMessage(
      "empty",
      "No samples yet",
      "They appear here as soon as the profiler writes them.",
      overview.trouble,
    );
  else if (overview.metrics && overview.metrics.length > 1)
    showMessage("empty", "Nothing was counted for this metric", "Choose another one above.");
  else
    showMessage("empty", "This profile holds no samples", "The program may have ended too soon.");
}

/** @param {View} view @param {Loaded | Error} loaded */
function showView(view, loaded) {
  const head = loaded instanceof Error ? undefined : loaded.head;
  const showsOneSide = head && isDifference() && !head.change;
  const unfinished = head?.gaps.find((gap) => gap.kind === "file_cut");
  notices = [
    overview.metrics && overview.trouble,
    showsOneSide ? "this view shows the new profile alone" : undefined,
    loaded instanceof Error ? undefined : loaded.notice,
    ...(head?.warnings.filter((text) => !overview.is_live || !text.includes("still running")) ??
      []),
    ...(head?.caveats.filter((text) => !overview.is_live || text !== unfinished?.text) ?? []),
  ];
  drawFacts(head);
  drawNotices(notices);
  if (loaded instanceof Error) {
    const anew = location.hash.length > 1 && make("a", { href: "#" }, "Start over");
    return showMessage("error", "This cannot be shown", loaded.message, anew);
  }
  if (loaded.isEmpty) return showEmpty();
  const widest = head ? formatValue(head.magnitude, head.unit).length : 0;
  stage.style.setProperty(
    "--figure",
    `${DIGIT_WIDTH * (Math.max(8, widest) + (head?.change ? 3 : 0))}px`,
  );
  if (view.element.parentNode !== stage) putOnStage(view.element);
  loaded.draw();
}

/** @param {boolean} isQuiet Whether to spare the reader the sign of loading. */
async function draw(isQuiet = false) {
  const drawing = ++latestDrawing;
  const view = presentView();
  if (!isQuiet) document.body.ariaBusy = "true";
  applyTheme();
  if (isOverviewStale()) await refreshOverview().catch(() => false);
  if (drawing !== latestDrawing) return;
  drawHeader();
  drawToolbar(offeredViews(), view);
  refreshWidgets();
  const hasData = Boolean(overview.metrics);
  const canLoad = hasData || view === controlView;
  const loaded = canLoad ? await view.load().catch((error) => error) : { isEmpty: true };
  if (drawing !== latestDrawing) return;
  const loadingTimeline = loadTimeline(hasData && view !== controlView);
  drawFilters();
  showView(view, loaded);
  performance.mark("view drawn");
  const drawTimeline = await loadingTimeline;
  if (drawing !== latestDrawing) return;
  drawTimeline();
  drawFilters();
  document.body.ariaBusy = "false";
}

/** Also notices that the viewer has stopped, and keeps what is on the screen. */
async function poll() {
  try {
    isBehind = (!isPaused && (await refreshOverview())) || isBehind;
    // A click is lost if its element is replaced before the button is let go.
    if ((isBehind || presentView() === controlView) && !document.querySelector("body :active")) {
      isBehind = false;
      await draw(true);
    } else drawNotices(notices);
  } catch (error) {
    hideLive();
    drawNotices([/** @type {Error} */ (error).message, ...notices]);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

const focusStage = () => /** @type {HTMLElement?} */ (stage.querySelector("[tabindex]"))?.focus();

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (target === searchBox && event.key === "Enter") focusStage();
  if (target.closest("input, textarea, select, dialog")) return;
  if (event.key.startsWith("Arrow") && !target.closest("[tabindex]")) focusStage();
  const numbered = offeredViews()[Number(event.key) - 1];
  if (numbered) go({ view: numbered.name });
  else if (event.key === "/") searchBox.select();
  else if (event.key === "b" && presentView() === flameView)
    go({ up: state.up ? "" : "1", zoom: "" });
  else if (event.key === "?") showHelp();
  else return;
  event.preventDefault();
}

applyTheme();
try {
  await refreshOverview();
  if (overview.has_control && !overview.metrics && !state.view) go({ view: "control" }, true);
  if (isOffline) go(Object.fromEntries(FILTERS.map((key) => [key, ""])), true);
  watch(draw);
  watchTheme(() => draw());
  addEventListener("keydown", handleKey);
  await draw();
  if (!isOffline) setTimeout(poll, POLL_MILLISECONDS);
} catch (error) {
  showMessage("error", "The profile cannot be read", /** @type {Error} */ (error).message);
  document.body.ariaBusy = "false";
}
