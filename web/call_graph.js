// The costliest paths into and out of one function, in columns from the callers to the callees.
import { shape, update } from "./dom.js";
import { spellFunction } from "./filters.js";
import { choosing, identityOf, labelOf } from "./names.js";
import { linkTo } from "./state.js";
import { formatCount, formatShareOf, formatValue } from "./units.js";

/** @import { Call, Calls } from "./types.js" */
/** @typedef {{fn: number, column: number, y: number}} Box */

const LEVELS_EACH_WAY = 2;
const BOXES_IN_COLUMN = 6;
const LEAST_PART = 0.01;
const BOX_WIDTH = 168;
const BOX_HEIGHT = 42;
const COLUMN_STEP = BOX_WIDTH + 70;
const ROW_STEP = BOX_HEIGHT + 14;
const MARGIN = 24;
const LABEL_LENGTH = 21;
/** Below this the text would be too small, so the graph scrolls. */
const LEAST_SCALE = 0.75;

/**
 * Adds columns in one direction. Each box sits near the box whose call brought it in, so few
 * lines cross.
 * @param {Map<number, Box>} boxes @param {Call[]} calls The costliest first.
 * @param {-1 | 1} direction @param {number} level
 */
function addColumn(boxes, calls, direction, level) {
  const [near, far] = direction > 0 ? /** @type {const} */ ([0, 1]) : /** @type {const} */ ([1, 0]);
  /** @type {Map<number, number>} */
  const wanted = new Map();
  for (const call of calls) {
    const from = boxes.get(call[near]);
    const isNew = !boxes.has(call[far]) && !wanted.has(call[far]);
    if (from?.column === direction * (level - 1) && isNew) wanted.set(call[far], from.y);
    if (wanted.size === BOXES_IN_COLUMN) break;
  }
  [...wanted]
    .sort((a, b) => a[1] - b[1])
    .forEach(([fn], index) => {
      const y = (index - (wanted.size - 1) / 2) * ROW_STEP;
      boxes.set(fn, { fn, column: direction * level, y });
    });
}

/**
 * @param {Calls} answer @param {Call} call @param {Box} from @param {Box} to @param {number} whole
 */
function drawArrow(answer, [, , cost, count], from, to, whole) {
  const [startX, endX] = [from.column * COLUMN_STEP + BOX_WIDTH, to.column * COLUMN_STEP];
  const middle = (startX + endX) / 2;
  const top = from.y - BOX_HEIGHT / 2;
  const isLoop = from === to;
  const path = isLoop
    ? `M${startX - 30} ${top}c0 -16 -36 -16 -36 0`
    : `M${startX} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${endX - 6} ${to.y}`;
  const width = isLoop ? 1.5 : 1 + 7 * Math.min(1, Math.abs(cost / whole) || 0);
  const times = count ? `, ${formatCount(count)} calls` : "";
  const title = `${labelOf(answer, from.fn)} → ${labelOf(answer, to.fn)}\n${formatValue(cost, answer.unit)}${times}`;
  const isLabelled = !isLoop && (from.column === 0 || to.column === 0);
  const outer = from.column === 0 ? to : from;
  return shape(
    "g",
    { class: "call" },
    shape("title", {}, title),
    shape("path", { d: path, "stroke-width": width }),
    !isLoop && shape("path", { class: "head", d: `M${endX} ${to.y}l-8 -5.5v11z` }),
    isLabelled &&
      shape(
        "text",
        outer === to
          ? { x: endX - 10, y: to.y + (to.y > 0 ? 16 : -9), "text-anchor": "end" }
          : { x: startX + 6, y: from.y + (from.y > 0 ? 16 : -9) },
        formatValue(cost, answer.unit),
      ),
  );
}

/** @param {Calls} answer @param {Box} box @param {number} total */
function drawBox(answer, { fn, column, y }, total) {
  const label = labelOf(answer, fn);
  const part = Math.min(1, Math.abs(total / answer.magnitude) || 0);
  const cost = [formatValue(total, answer.unit), formatShareOf(total, answer)].filter(Boolean);
  return shape(
    "a",
    {
      "data-key": spellFunction(identityOf(answer.functions, fn)),
      class: column ? "box" : "box chosen",
      href: linkTo(choosing(identityOf(answer.functions, fn))),
      transform: `translate(${column * COLUMN_STEP} ${y - BOX_HEIGHT / 2})`,
    },
    shape("title", {}, `${answer.functions.names[fn]}\n${answer.functions.images[fn]}`),
    shape("rect", { width: BOX_WIDTH, height: BOX_HEIGHT, rx: 7 }),
    shape("rect", {
      class: "part",
      x: 9,
      y: BOX_HEIGHT - 6,
      width: part * (BOX_WIDTH - 18),
      height: 2.5,
    }),
    shape(
      "text",
      { x: 9, y: 16 },
      label.length > LABEL_LENGTH ? `…${label.slice(1 - LABEL_LENGTH)}` : label,
    ),
    shape("text", { class: "share", x: 9, y: 31 }, cost.join(" · ")),
  );
}

/** @param {HTMLElement} frame @param {Calls} answer @param {number} subject */
export function drawCallGraph(frame, answer, subject) {
  const totals = new Map(answer.costs.map(([fn, , total]) => [fn, total]));
  const whole = Math.abs(totals.get(subject) ?? 0);
  const calls = answer.calls
    .filter((call) => Math.abs(call[2]) >= whole * LEAST_PART || call[0] === call[1])
    .sort((a, b) => Math.abs(b[2]) - Math.abs(a[2]));
  const boxes = new Map([[subject, { fn: subject, column: 0, y: 0 }]]);
  for (let level = 1; level <= LEVELS_EACH_WAY; level++) {
    addColumn(boxes, calls, -1, level);
    addColumn(boxes, calls, 1, level);
  }
  const arrows = calls.flatMap((call) => {
    const [from, to] = [boxes.get(call[0]), boxes.get(call[1])];
    const isDrawn = from && to && (from === to || to.column === from.column + 1);
    return isDrawn ? [drawArrow(answer, call, from, to, whole)] : [];
  });
  const placed = [...boxes.values()];
  const columns = placed.map((box) => box.column);
  const left = Math.min(...columns) * COLUMN_STEP - MARGIN;
  const width = Math.max(...columns) * COLUMN_STEP + BOX_WIDTH + MARGIN - left;
  const height = 2 * (Math.max(...placed.map((box) => box.y)) + MARGIN) + BOX_HEIGHT;
  const picture = shape(
    "svg",
    {
      viewBox: `${left} ${-height / 2} ${width} ${height}`,
      width,
      height,
      "aria-label": "Call graph",
    },
    ...arrows,
    ...placed.map((box) => drawBox(answer, box, totals.get(box.fn) ?? 0)),
  );
  picture.style.minWidth = `${width * LEAST_SCALE}px`;
  picture.style.minHeight = `${height * LEAST_SCALE}px`;
  update(frame, picture);
  const key = spellFunction(identityOf(answer.functions, subject));
  if (frame.dataset.subject === key) return;
  frame.dataset.subject = key;
  frame.dataset.middle = String((BOX_WIDTH / 2 - left) / width);
  centerCallGraph(frame);
}

/** Scrolls to the chosen function. @param {HTMLElement} frame */
export function centerCallGraph(frame) {
  frame.scrollTo(
    Number(frame.dataset.middle) * frame.scrollWidth - frame.clientWidth / 2,
    (frame.scrollHeight - frame.clientHeight) / 2,
  );
}
