// Elements are made from text alone, never from markup, so a name in a profile stays a name.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child != null));
}

/**
 * Properties with a dash in their name, and `role`, are set as attributes.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> & Record<`${string}-${string}`, unknown>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") element.setAttribute(key, String(value));
    else Reflect.set(element, key, value);
  }
  fill(element, ...children);
  return element;
}

/** @param {string} className @param {Child[]} children */
export const div = (className, ...children) => make("div", { className }, ...children);

/** @param {string} className @param {Child[]} children */
export const span = (className, ...children) => make("span", { className }, ...children);

/** @param {string} label @param {() => void} onclick @param {string} title */
export const button = (label, onclick, title = "") =>
  make("button", { type: "button", onclick, title }, label);

/**
 * A rounded figure that keeps its exact value.
 * @param {number} value @param {string} text
 */
export const figure = (value, text) =>
  make("data", { value: String(value), title: value.toLocaleString("en-US") }, text);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  fill(element, ...children);
  return element;
}

/** @param {string} id Of an element of index.html. */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Fills an element that is redrawn often, and leaves it alone, with its focus and selected text,
 * if nothing would change.
 * @param {Element} element @param {Child[]} children
 */
export function update(element, ...children) {
  const next = /** @type {Element} */ (element.cloneNode());
  fill(next, ...children);
  if (!next.isEqualNode(element)) element.replaceChildren(...next.childNodes);
}
