// All that the page shows follows from the URL's fragment, so links and Back need no more code.

/**
 * @typedef {"view" | "metric" | "diff" | "own" | "since" | "until" | "span" | "from" | "to" | "pid"
 *   | "tid" | "focus" | "exclude" | "up" | "zoom" | "q" | "fn" | "image" | "file" | "by" | "sort"
 *   | "intel" | "lanes" | "folded"} Key
 * @typedef {Partial<Record<Key, string>>} State An empty value is an absent one.
 */

/** The keys that choose costs; the server knows them by the same names. */
export const FILTERS = /** @type {const} */ ([
  "since",
  "until",
  "span",
  "pid",
  "tid",
  "focus",
  "exclude",
]);

/** @returns {State} */
const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export let state = read();

/** @type {(() => void)[]} */
const watchers = [];

/** @param {() => void} watcher Called after each change. */
export function watch(watcher) {
  watchers.push(watcher);
}

function notice() {
  state = read();
  for (const watcher of watchers) watcher();
}

addEventListener("popstate", notice);

/** @param {State} changes */
export function linkTo(changes) {
  const entries = Object.entries({ ...state, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

/**
 * @param {State} changes
 * @param {boolean} isSlight Whether Back should skip the state that this one follows.
 */
export function go(changes, isSlight = false) {
  const link = linkTo(changes);
  if (link === linkTo({})) return;
  if (isSlight) history.replaceState(null, "", link);
  else history.pushState(null, "", link);
  notice();
}

/** Names may hold commas. @param {Key} key */
const separatorOf = (key) => (key === "pid" || key === "tid" ? "," : "\n");

/** @param {Key} key */
export const listOf = (key) => state[key]?.split(separatorOf(key)).filter(Boolean) ?? [];

/**
 * The change that adds an item to a list, or takes it out if it is there.
 * @param {Key} key @param {string} item @returns {State}
 */
export function toggling(key, item) {
  const list = listOf(key);
  const next = list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
  return { [key]: next.join(separatorOf(key)) };
}

/** All that decides which costs a view has. */
export const costsKey = () =>
  JSON.stringify([state.metric, state.diff, state.own, ...FILTERS.map((key) => state[key])]);
