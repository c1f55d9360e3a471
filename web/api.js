// Asks the server, or reads the answers that an exported page carries.
import { FILTERS, state } from "./state.js";

/** @import { Calls, Control, Listings, Overview, Table, Timeline } from "./types.js" */
/** @typedef {Record<string, string | undefined>} Parameters */

const KEPT_ANSWERS = 12;

const carried = new Map(
  [...document.querySelectorAll("script[data-answer]")].map((script) => [
    script.getAttribute("data-answer"),
    script,
  ]),
);

export const isOffline = carried.size > 0;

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

/** @param {string} key */
function unpack(key) {
  const text = carried.get(key)?.textContent;
  if (!text) throw new Error("this exported page does not hold that view");
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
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

/** @type {Map<string, Promise<unknown>>} */
const answers = new Map();

/**
 * The same question gives the same object until the files change.
 * @template Answer
 * @param {string} name
 * @param {Parameters} variant
 * @param {(response: Response) => Promise<Answer>} parse
 * @returns {Promise<Answer>}
 */
export function ask(name, variant, parse = (response) => response.json()) {
  const filters = Object.fromEntries(FILTERS.map((key) => [key, state[key]]));
  const common = { metric: chosenMetric(), diff: isDifference() ? "1" : "", ...filters };
  const question = isOffline
    ? `${name} ${encode(variant)} ${overview.metrics?.indexOf(chosenMetric())}`
    : `${name}?${encode({ ...common, ...variant })}`;
  const answer =
    answers.get(question) ?? (async () => parse(await (isOffline ? unpack : request)(question)))();
  answers.delete(question);
  answers.set(question, answer);
  if (answers.size > KEPT_ANSWERS) answers.delete([...answers.keys()][0]);
  answer.catch(() => answers.delete(question));
  return /** @type {Promise<Answer>} */ (answer);
}

/** Merged files have other metrics than the new one of a difference. */
const overviewPath = () =>
  overview && isDifference() !== overview.starts_with_difference ? "overview?other=1" : "overview";
let lastOverviewPath = "";

export const isOverviewStale = () => overviewPath() !== lastOverviewPath;

/** Returns whether anything changed. */
export async function refreshOverview() {
  lastOverviewPath = overviewPath();
  /** @type {Overview} */
  const next = await (isOffline ? unpack("overview") : await request(lastOverviewPath)).json();
  if (JSON.stringify(next) === JSON.stringify(overview)) return false;
  for (const name of overview?.metrics ?? []) earlierMetrics.add(name);
  overview = next;
  answers.clear();
  return true;
}

/** @param {string} by @returns {Promise<Table>} */
export const askTable = (by) => ask("table", { by });

/** @returns {Promise<Calls>} */
export const askCalls = () => ask("calls", {});

/** The chosen range is drawn over the timeline, so it is no filter here. */
export const askTimeline = () =>
  /** @type {Promise<Timeline>} */ (
    ask("timeline", isOffline ? {} : { since: "", until: "", from: state.from, to: state.to })
  );

export const holdsAssembly = () =>
  !overview.is_store && (!isOffline || carried.has("listings asm=1 0"));

/**
 * An exported page has the costliest functions by self cost, and their source by total cost too.
 * @param {import("./names.js").Identity} identity @param {boolean} asAssembly
 * @returns {Promise<Listings[]>}
 */
export function askListings({ name, image, file }, asAssembly) {
  /** @type {Parameters[]} */
  const carriedVariants = asAssembly ? [{ asm: "1" }] : [{}, { total: "1" }];
  const served = {
    function: name,
    // More files have a <module> or an __init__ than one answer lists.
    ...(image === "[python]" && file && { file }),
    ...(asAssembly && { asm: "1", intel: state.intel }),
  };
  return Promise.all(
    (isOffline ? carriedVariants : [served]).map((variant) => ask("listings", variant)),
  );
}

/**
 * @param {{action: string, settings?: Record<string, string[]>}} [order]
 * @returns {Promise<Control>}
 */
export async function askControl(order) {
  const headers = { "Content-Type": "application/json" };
  const options = order && { method: "POST", headers, body: JSON.stringify(order) };
  return (await request("control", options)).json();
}
