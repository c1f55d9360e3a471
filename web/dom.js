// Elements are made from text alone, never from markup, so a name in a profile stays a name.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child} child */
const isShown = (child) => child !== false && child != null;

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter(isShown));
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

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Makes `old` like `next` if it can, and returns the one to show. A picture or typed text cannot be
 * copied.
 * @param {ChildNode | undefined} old @param {ChildNode} next
 */
function patch(old, next) {
  if (old?.nodeName !== next.nodeName) return next;
  if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  if (!(old instanceof Element)) return old;
  if (old.matches("canvas, input, select, textarea")) return next;
  const [target, source] = /** @type {HTMLElement[]} */ ([old, next]);
  for (const name of target.getAttributeNames())
    if (!source.hasAttribute(name)) target.removeAttribute(name);
  for (const { name, value } of source.attributes) {
    if (target.getAttribute(name) === value) continue;
    // The content security policy forbids the attribute.
    if (name === "style") target.style.cssText = value;
    else target.setAttribute(name, value);
  }
  target.onclick = source.onclick;
  update(target, ...source.childNodes);
  return target;
}

/**
 * Fills an element that is redrawn often with new children, but keeps the present ones where it
 * can, and so their focus and selected text. Children are paired by `data-key`, or else in order.
 * @param {Element} element @param {Child[]} children
 */
export function update(element, ...children) {
  const present = [...element.childNodes];
  const keyed = new Map(present.map((node) => [keyOf(node), node]));
  const unkeyed = present.filter((node) => keyOf(node) === null).reverse();
  const wanted = children.filter(isShown).map((child) => {
    const next = /** @type {ChildNode} */ (typeof child === "string" ? new Text(child) : child);
    const old = keyOf(next) === null ? unkeyed.pop() : keyed.get(keyOf(next));
    keyed.delete(keyOf(next));
    return patch(old, next);
  });
  if (wanted.length === present.length && wanted.every((node, index) => node === present[index]))
    return;
  const kept = new Set(wanted);
  for (const node of present) if (!kept.has(node)) node.remove();
  // A node that moves loses both, so the others move around it.
  const inUse = [getSelection()?.anchorNode ?? null, document.activeElement];
  const stays = (/** @type {Node} */ node) => node.parentNode === element;
  const fixed =
    wanted.find((node) => stays(node) && inUse.some((inner) => node.contains(inner))) ??
    wanted.find(stays);
  if (!fixed) return element.replaceChildren(...wanted);
  for (let i = wanted.indexOf(fixed) + 1; i < wanted.length; i++)
    if (wanted[i - 1].nextSibling !== wanted[i]) wanted[i - 1].after(wanted[i]);
  for (let i = wanted.indexOf(fixed) - 1; i >= 0; i--)
    if (wanted[i + 1].previousSibling !== wanted[i]) wanted[i + 1].before(wanted[i]);
}
