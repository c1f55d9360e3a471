// A scrolling list that holds elements only for the rows in sight.
import { div, make, update } from "./dom.js";

const SPARE_ROWS = 20;

export class VirtualRows {
  #count = 0;
  /** @type {(index: number) => HTMLElement} */
  #makeRow = () => div("");
  #window = make("div", { className: "rows", role: "rowgroup" });
  #first = -1;
  #rowHeight;
  /** @type {{index: number, top: number} | undefined} */
  #revealed;

  /** @param {string} className @param {string} label @param {number} rowHeight */
  constructor(className, label, rowHeight) {
    this.#rowHeight = rowHeight;
    this.heading = make("div", { className: "row heading", role: "row" });
    this.element = make(
      "div",
      { className: `list ${className}`, role: "table", ariaLabel: label, tabIndex: 0 },
      this.heading,
      this.#window,
    );
    this.element.style.setProperty("--row", `${rowHeight}px`);
    this.element.onscroll = () => this.#place(false);
    new ResizeObserver(() => {
      // The timeline comes later than the view, and takes some of its room.
      if (this.#revealed?.top === this.element.scrollTop) this.reveal(this.#revealed.index);
      this.#place(true);
    }).observe(this.element);
  }

  /** @param {number} count @param {(index: number) => HTMLElement} makeRow */
  show(count, makeRow) {
    this.#count = count;
    this.#makeRow = makeRow;
    this.element.ariaRowCount = String(count + 1);
    // The padding above the rows would keep a list that has shrunk at its old height.
    if (count < this.#first) this.#window.style.paddingTop = "0";
    this.#window.style.height = `${count * this.#rowHeight}px`;
    this.#place(true);
  }

  /** Scrolls to a row that is out of sight. @param {number} index */
  reveal(index) {
    const top = index * this.#rowHeight;
    const room = this.element.clientHeight - this.heading.offsetHeight - this.#rowHeight;
    if (top < this.element.scrollTop || top > this.element.scrollTop + room)
      this.element.scrollTop = top - room / 2;
    this.#revealed = { index, top: this.element.scrollTop };
    this.#place(false);
  }

  /**
   * Lets the arrow keys choose rows.
   * @param {() => number} chosen @param {(index: number) => void} choose
   */
  steer(chosen, choose) {
    this.element.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || !this.#count) return;
      event.preventDefault();
      const index = Math.max(0, Math.min(this.#count - 1, chosen() + step));
      this.reveal(index);
      choose(index);
    };
  }

  /** @param {boolean} isStale */
  #place(isStale) {
    const top = Math.min(this.#count, Math.floor(this.element.scrollTop / this.#rowHeight));
    const first = Math.max(0, top - (top % SPARE_ROWS) - SPARE_ROWS);
    if (first === this.#first && !isStale) return;
    this.#first = first;
    const inSight = Math.ceil(this.element.clientHeight / this.#rowHeight);
    const length = Math.min(this.#count - first, inSight + 3 * SPARE_ROWS);
    this.#window.style.paddingTop = `${first * this.#rowHeight}px`;
    const rows = Array.from({ length }, (_, index) => this.#makeRow(first + index));
    rows.forEach((element, index) => (element.dataset.key ??= String(first + index)));
    update(this.#window, ...rows);
  }
}

/** @param {string} className @param {HTMLElement[]} cells */
export function row(className, ...cells) {
  for (const cell of cells) cell.role ??= "cell";
  return make("div", { className: `row ${className}`, role: "row" }, ...cells);
}

/** @param {string} className @param {Node | string} title */
export const columnTitle = (className, title) =>
  make("span", { className, role: "columnheader" }, title);
