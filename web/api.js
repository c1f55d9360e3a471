// Asks the server. An exported page reads the answers that it carries, or works them out.
import { carries, isOffline, unpack } from "./exported.js";
import { isFiltered, spellFunction } from "./filters.js";
import { Samples } from "./samples.js";
import { Selection } from "./selection.js";
import { selectLanes } from "./selection_lanes.js";
import { selectSource } from "./selection_source.js";
import { readStacks } from "./stacks.js";
import { FILTERS, state } from "./state.js";
import { splitAnswer } from "./varints.js";

/** @import { Calls, Control, Head, ListingRow, Listings } from "./types.js" */
/** @import { Overview, Table, Timeline } from "./types.js" */
/** @typedef {Record<string, string | undefined>} Parameters */

const KEPT_ANSWERS = 12;

/** The server then keeps this page's revision of the files, whatever other tabs ask for. */
export let isPaused = false;

/** The last one; set before any view loads. @type {Overview} */
export let overview;

/** @param {string} path @param {RequestInit} [options] */
async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("the viewer has stopped; run tally view again to go on");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** @param {Parameters} parameters */
function encode(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return String(new URLSearchParams(/** @type {string[][]} */ (given)));
}

/** @type {Set<string | undefined>} */
const earlierMetrics = new Set();

/** A metric goes when a daemon changes its event, or a file is replaced. */
const isMetricGone = () =>
  !overview.metrics?.includes(state.metric ?? "") &&
  (overview.is_live || overview.has_control || earlierMetrics.has(state.metric));

export const chosenMetric = () => (!isMetricGone() && state.metric) || overview.metric || "";

export const isDifference = () =>
  overview.can_compare && (state.diff ? state.diff === "1" : overview.starts_with_difference);

export const showsOwn = () => (state.own ? state.own === "1" : overview.starts_with_own);

/** Whether an exported page shows other costs than those of the answers that it carries. */
export const isWorkedOut = () =>
  isOffline && (isFiltered() || showsOwn() !== overview.starts_with_own);

/**
 * The server has a head start on the flame graph that needs no parameters.
 * @returns {Parameters}
 */
const chosenCosts = () => ({
  metric: chosenMetric() !== overview.metric || isDifference() ? chosenMetric() : "",
  diff: isDifference() ? "1" : "",
  own: state.own,
  ...Object.fromEntries(FILTERS.map((key) => [key, state[key]])),
});

const holding = () => ({ hold: isPaused ? String(overview.revision) : "" });

/** @type {Map<string, Promise<unknown>>} */
const answers = new Map();

/**
 * The same question gives the same object until the files change.
 * @template Answer
 * @param {string} question @param {() => Promise<Answer>} find
 */
function remember(question, find) {
  const answer = answers.get(question) ?? find();
  answers.delete(question);
  answers.set(question, answer);
  if (answers.size > KEPT_ANSWERS) answers.delete([...answers.keys()][0]);
  answer.catch(() => answers.delete(question));
  return /** @type {Promise<Answer>} */ (answer);
}

const metricPlace = () => overview.metrics?.indexOf(chosenMetric()) ?? 0;

/**
 * @template Answer
 * @param {string} name
 * @param {Parameters} variant
 * @param {(response: Response) => Promise<Answer>} parse
 * @returns {Promise<Answer>}
 */
function ask(name, variant, parse = (response) => response.json()) {
  if (isOffline) {
    const key = `${name} ${encode(variant)} ${metricPlace()}`;
    return remember(key, async () => parse(unpack(key)));
  }
  const parameters = { ...chosenCosts(), ...variant };
  return remember(`${name}?${encode(parameters)}`, async () =>
    parse(await request(`${name}?${encode({ ...parameters, ...holding() })}`)),
  );
}

/** @type {Promise<Samples> | undefined} */
let carriedSamples;

/**
 * @template Answer
 * @param {string} name @param {Parameters} variant
 * @param {(samples: Samples, head: Head, parameters: Parameters) => Answer | Promise<Answer>} make
 */
function workOut(name, variant, make) {
  const parameters = { ...chosenCosts(), own: showsOwn() ? "1" : "", ...variant };
  return remember(`${name}?${encode(parameters)}`, async () => {
    carriedSamples ??= splitAnswer(unpack("samples")).then((answer) => new Samples(answer));
    /** @type {[Samples, Head]} */
    const [samples, head] = await Promise.all([carriedSamples, ask("table", { by: "image" })]);
    return make(samples, head, parameters);
  });
}

/** @template Answer @param {string} name @param {(selection: Selection) => Answer} make */
function select(name, make) {
  const metric = metricPlace();
  const selection = workOut(
    "selection",
    {},
    (samples, head, filter) => new Selection(samples, metric, head, filter),
  );
  return workOut(name, {}, async () => make(await selection));
}

/** Merged files have other metrics than the new one of a difference. */
const isOtherSide = () => Boolean(overview) && isDifference() !== overview.starts_with_difference;
let wasOtherSide = false;

export const isOverviewStale = () => isOtherSide() !== wasOtherSide;

/** Returns whether anything changed. */
export async function refreshOverview() {
  const isHeld = isPaused && !isOverviewStale();
  wasOtherSide = isOtherSide();
  const path = `overview?${encode({ other: wasOtherSide ? "1" : "", ...holding() })}`;
  /** @type {Overview} */
  const next = await (isOffline ? unpack("overview") : await request(path)).json();
  if (
    isHeld ? next.revision === overview.revision : JSON.stringify(next) === JSON.stringify(overview)
  )
    return false;
  for (const name of overview?.metrics ?? []) earlierMetrics.add(name);
  overview = next;
  answers.clear();
  return true;
}

/** Returns whether the page is behind: another tab may have moved the server on. */
export function togglePause() {
  isPaused = !isPaused;
  return refreshOverview();
}

export const askFlame = () =>
  isWorkedOut() ? select("flame", ({ stacks }) => stacks) : ask("flame", {}, readStacks);

/** @param {string} by @returns {Promise<Table>} */
export const askTable = (by) =>
  isWorkedOut()
    ? select(`table by ${by}`, (selection) => selection.table(by))
    : ask("table", { by });

/** @param {boolean} isOld Which side of a difference. @returns {Promise<Calls>} */
export const askCalls = (isOld = false) =>
  isWorkedOut()
    ? select("calls", (selection) => selection.calls())
    : ask("calls", { old: isOld ? "1" : "" });

/** @returns {Promise<Timeline>} */
export function askTimeline() {
  const extent = { from: state.from, to: state.to };
  if (!isOffline) return ask("timeline", extent);
  /** @type {Promise<Timeline>} */
  const whole = ask("timeline", {});
  if (!isFiltered() && !state.from && !state.to) return whole;
  return workOut("timeline", extent, async (samples, head, filter) =>
    selectLanes(await whole, samples, overview.metrics ?? [], head, filter),
  );
}

export const holdsAssembly = () =>
  !overview.is_store && (!isOffline || carries("listings asm=1 0"));

/**
 * An exported page has the costliest functions by self cost, and their source by total cost too.
 * @param {import("./names.js").Identity} identity @param {boolean} asAssembly
 * @param {boolean} isOld
 * @returns {Promise<Listings[]>}
 */
export function askListings(identity, asAssembly, isOld) {
  /** @type {Parameters[]} */
  const carriedVariants = asAssembly ? [{ asm: "1" }] : [{}, { total: "1" }];
  const served = {
    function: spellFunction(identity),
    old: isOld ? "1" : "",
    ...(asAssembly && { asm: "1", intel: state.intel }),
  };
  return Promise.all(
    (isOffline ? carriedVariants : [served]).map((variant) => ask("listings", variant)),
  );
}

/** For an exported page with a filter. @param {number} fn @param {ListingRow[]} rows */
export const filterSource = (fn, rows) =>
  select(`source of ${fn}`, (selection) => selectSource(selection, fn, rows));

/**
 * @param {{action: string, settings?: Record<string, string[]>}} [order]
 * @returns {Promise<Control>}
 */
export async function askControl(order) {
  const headers = { "Content-Type": "application/json" };
  const options = order && { method: "POST", headers, body: JSON.stringify(order) };
  return (await request("control", options)).json();
}
