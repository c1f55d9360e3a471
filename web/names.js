// Which function is chosen, what a function is called, and whether a search finds it.
import { state } from "./state.js";

/** @import { State } from "./state.js" */
/** @import { Functions } from "./types.js" */

/**
 * Static functions of one image differ only in their file.
 * @typedef {{name: string, image?: string, file?: string}} Identity
 */

const LONGEST_FULL_NAME = 60;

/** @param {Functions} functions @param {number} fn @returns {Identity} */
export const identityOf = ({ names, images, files }, fn) => ({
  name: names[fn],
  image: images[fn],
  file: files[fn],
});

/** @param {Identity} identity @returns {State} */
export const choosing = ({ name, image, file }) => ({ fn: name, image, file });

/** A name alone in the URL matches any image and file. @param {Identity} identity */
export const isChosen = ({ name, image = "", file = "" }) =>
  name === state.fn &&
  (!(state.image || state.file) || ((state.image ?? "") === image && (state.file ?? "") === file));

/**
 * Short names, with as much more as tells apart those that would be alike.
 * @param {Identity[]} identities @param {string[]} shortNames Empty where a name is short already.
 */
export function labelsOf(identities, shortNames) {
  /** @param {string[]} labels @param {(identity: Identity, label: string) => string} extend */
  function distinguish(labels, extend) {
    const keys = labels.map((label, index) => `${label}\n${identities[index].image}`);
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
    return labels.map((label, index) =>
      counts.get(keys[index]) === 1 ? label : extend(identities[index], label),
    );
  }
  const short = identities.map(({ name }, index) => shortNames[index] || name);
  const longer = distinguish(short, ({ name }, label) =>
    name.length <= LONGEST_FULL_NAME ? name : label,
  );
  return distinguish(longer, ({ name, file }, label) =>
    label === name && file ? `${label} [${file.split("/").pop()}]` : label,
  );
}

/** @type {WeakMap<Functions, string[]>} */
const labels = new WeakMap();

/** @param {{functions: Functions}} answer @param {number} fn */
export function labelOf({ functions }, fn) {
  const all =
    labels.get(functions) ??
    labelsOf(
      functions.names.map((_, index) => identityOf(functions, index)),
      functions.short_names,
    );
  labels.set(functions, all);
  return all[fn];
}

/** @param {string} text */
const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/**
 * Whether each name or its short form holds the searched text. Only if none does is the text an
 * expression, or `operator()` would find every operator. Case counts once the text has a capital.
 * @param {string[]} names @param {string[]} shortNames
 */
export function findMatches(names, shortNames) {
  const text = state.q ?? "";
  const matchesOf = (/** @type {string} */ source) => {
    const pattern = new RegExp(source, text === text.toLowerCase() ? "i" : "");
    return Uint8Array.from(
      names,
      (name, index) =>
        +(pattern.test(name) || (Boolean(shortNames[index]) && pattern.test(shortNames[index]))),
    );
  };
  const asText = matchesOf(escapePattern(text));
  try {
    return asText.includes(1) || escapePattern(text) === text ? asText : matchesOf(text);
  } catch {
    return asText;
  }
}
