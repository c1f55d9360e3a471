// The line at the bottom, about what is chosen, and the tip about what is under the pointer.
import { holdsAssembly } from "./api.js";
import { div, fill, make, part, span, update } from "./dom.js";
import { isFilteredBy, spellFunction } from "./filters.js";
import { choosing } from "./names.js";
import { linkTo, state, toggling } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} Subject
 * @property {string} name
 * @property {string} [image]
 * @property {string} [file]
 * @property {[label: string, figure: Node][]} figures
 * @property {boolean} [isFunction]
 */

const TIP_GAP = 14;
/** It is on no real stack (src/query/own_stacks.h). */
const NO_OWN_CODE = "[no own code]";

/** @param {Subject} subject */
export const describe = ({ name, image, figures }) => [
  make("div", { className: "subject", title: name }, span("name", name), span("image", image)),
  div(
    "figures",
    ...figures.map(([label, value]) =>
      make("span", { "data-figure": label }, span("label", label), value),
    ),
  ),
];

/** @param {Subject} subject */
function actionsOn(subject) {
  const text = spellFunction(subject);
  const canFilter = subject.name !== NO_OWN_CODE && !isFilteredBy("focus", subject);
  /** @type {[label: string, title: string, changes: State, isOffered: boolean][]} */
  const actions = [
    ["Calls", "Its callers and callees", { view: "calls" }, true],
    ["Source", "Its source lines", { view: "source" }, true],
    ["Assembly", "Its instructions", { view: "assembly" }, holdsAssembly()],
    ["Focus", "Keep only the stacks that hold it", toggling("focus", text), canFilter],
    [
      "Hide",
      "Drop the stacks that hold it",
      { ...toggling("exclude", text), ...choosing({ name: "" }) },
      canFilter,
    ],
  ];
  return actions
    .filter(
      ([, , changes, isOffered]) => isOffered && (!changes.view || changes.view !== state.view),
    )
    .map(([label, title, changes]) =>
      make("a", { href: linkTo({ ...choosing(subject), ...changes }), title }, label),
    );
}

/** @param {Subject | string} subject A hint, while nothing is chosen. */
export function showSubject(subject) {
  if (typeof subject === "string") update(part("status"), span("hint", subject));
  else
    update(
      part("status"),
      ...describe(subject),
      subject.isFunction && div("actions", ...actionsOn(subject)),
    );
}

/** @param {MouseEvent} event @param {Child[]} content */
export function showTip(event, ...content) {
  const tip = part("tip");
  fill(tip, ...content);
  tip.hidden = false;
  const left = Math.min(event.clientX + TIP_GAP, innerWidth - tip.offsetWidth - TIP_GAP);
  const below = event.clientY + TIP_GAP;
  const fitsBelow = below + tip.offsetHeight < innerHeight;
  const top = fitsBelow ? below : event.clientY - TIP_GAP - tip.offsetHeight;
  tip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

export function hideTip() {
  part("tip").hidden = true;
}
