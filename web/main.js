// Draws the page from the state, again whenever the state or the files change.
import { holdsAssembly, isDifference, isOverviewStale, overview, refreshOverview } from "./api.js";
import { callsView } from "./calls.js";
import { controlView } from "./control.js";
import { div, fill, make, part } from "./dom.js";
import { describeEmpty } from "./empty.js";
import { isOffline } from "./exported.js";
import { hasRange, NO_RANGE } from "./filters.js";
import { flameView, zoomOut } from "./flame.js";
import {
  applyTheme,
  drawFacts,
  drawHeader,
  drawNotices,
  hideLive,
  showHelp,
  watchHeader,
} from "./header.js";
import { assemblyView, sourceView } from "./listing.js";
import { go, state, watch } from "./state.js";
import { hideTip, showSubject } from "./status.js";
import { tableView } from "./table.js";
import { rangeSheet } from "./time_range.js";
import { loadTimeline } from "./timeline.js";
import { drawFilters, drawToolbar } from "./toolbar.js";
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

/** @param {View} view @param {Loaded | Error} loaded */
function showView(view, loaded) {
  const head = loaded instanceof Error ? undefined : loaded.head;
  const showsOneSide = head && isDifference() && !head.change;
  const side = !(loaded instanceof Error) && loaded.isOld ? "old" : "new";
  const unfinished = head?.gaps.find((gap) => ["file_cut", "live"].includes(gap.kind));
  notices = [
    overview.metrics && overview.trouble,
    showsOneSide ? `this view shows the ${side} profile alone` : undefined,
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
  if (loaded.isEmpty) return showMessage("empty", ...describeEmpty(head));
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
  drawFilters(loaded.head);
  showView(view, loaded);
  performance.mark("view drawn");
  const drawTimeline = await loadingTimeline;
  if (drawing !== latestDrawing) return;
  drawTimeline();
  drawFilters(loaded.head);
  document.body.ariaBusy = "false";
}

/** Also notices that the viewer has stopped, and keeps what is on the screen. */
async function poll() {
  try {
    isBehind = (await refreshOverview()) || isBehind;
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

/** One step at a time. Right after a drag, the range comes first. */
function escape() {
  const prefersRange = hasRange() && document.activeElement === rangeSheet;
  if (presentView() === flameView && !prefersRange && zoomOut()) return;
  go(hasRange() ? NO_RANGE : { from: "", to: "" });
}

/** The first click puts another function or filter in the same place. @param {MouseEvent} event */
function ignoreSecondClick(event) {
  if (event.detail > 1 && /** @type {Element} */ (event.target).closest("#status a, .chip"))
    event.preventDefault();
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (target === searchBox && event.key === "Enter") focusStage();
  if (target === searchBox && event.key === "Escape" && state.q) return go({ q: "" });
  if (
    target.closest("dialog") ||
    (target.closest("input, textarea, select") && event.key !== "Escape")
  )
    return;
  if (event.key.startsWith("Arrow") && !target.closest("[tabindex]")) focusStage();
  const numbered = offeredViews()[Number(event.key) - 1];
  if (numbered) go({ view: numbered.name });
  else if (event.key === "/") searchBox.select();
  else if (event.key === "b" && presentView() === flameView)
    go({ up: state.up ? "" : "1", zoom: "" });
  else if (event.key === "Escape") escape();
  else if (event.key === "?") showHelp();
  else return;
  event.preventDefault();
}

applyTheme();
try {
  await refreshOverview();
  if (overview.has_control && !overview.metrics && !state.view) go({ view: "control" }, true);
  watch(draw);
  watchHeader(() => draw());
  addEventListener("keydown", handleKey);
  addEventListener("click", ignoreSecondClick);
  await draw();
  if (!isOffline) setTimeout(poll, POLL_MILLISECONDS);
} catch (error) {
  showMessage("error", "The profile cannot be read", /** @type {Error} */ (error).message);
  document.body.ariaBusy = "false";
}
