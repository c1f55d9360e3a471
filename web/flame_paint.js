// Draws the rows of a flame graph that are in sight.
import { fitText, prepareCanvas, stripes, themeValue } from "./canvas.js";
import { hashOf, ROOT } from "./frames.js";
import { formatGrowth, formatShareOf, formatValue } from "./units.js";

/** @import { Frame } from "./frames.js" */
/** @import { FlameHead } from "./types.js" */

/**
 * @typedef {object} Picture
 * @property {FlameHead} head
 * @property {Frame[][]} rows
 * @property {Frame} zoom
 * @property {number} width In pixels.
 * @property {Uint8Array | null} matches By function, during a search.
 */

export const ROW_HEIGHT = 20;
const PADDING = 5;
const LEAST_LABEL_WIDTH = 26;

const IMAGE_HUES = [62, 235, 155, 305, 105, 195, 350];
const GREW_HUE = 45;
const SHRANK_HUE = 245;

/** An image keeps its hue while filters and new samples change the ranks. */
const hues = /** @type {Map<string, number>} */ (new Map());

/** @param {string} image */
function hueOf(image) {
  const hue = hues.get(image) ?? IMAGE_HUES[hues.size] ?? hashOf(image) % 360;
  hues.set(image, hue);
  return hue;
}

const isDark = () => document.documentElement.dataset.theme === "dark";

/** @param {string} image @param {number} shade From -1 to 1, to tell neighbours apart. */
export function imageColor(image, shade = 0) {
  const [lightness, chroma] = isDark() ? [0.47, 0.085] : [0.85, 0.095];
  const hue = hueOf(image) + shade * 9;
  return `oklch(${lightness + shade * 0.025} ${image ? chroma : 0} ${hue})`;
}

/** @param {number} growth From -1, gone, to 1, new. */
export function changeColor(growth) {
  const strength = Math.abs(growth) ** 0.75;
  const lightness = isDark() ? 0.34 + strength * 0.19 : 0.92 - strength * 0.16;
  return `oklch(${lightness} ${strength * 0.14} ${growth > 0 ? GREW_HUE : SHRANK_HUE})`;
}

/** @param {Frame} frame */
const growthOf = (frame) =>
  (frame.new - frame.old) / (Math.max(Math.abs(frame.new), Math.abs(frame.old)) || 1);

/** @param {Picture} picture @param {Frame} frame @returns {[left: number, width: number]} */
export function placeOf({ zoom, width }, frame) {
  if (frame.depth <= zoom.depth) return [0, width];
  const scale = width / zoom.weight;
  return [(frame.left - zoom.left) * scale, frame.weight * scale];
}

/** @param {FlameHead} head @param {Frame} frame */
export const shortNameOf = ({ functions }, { fn }) =>
  fn === ROOT ? "all" : functions.short_names[fn] || functions.names[fn];

class Painter {
  /** @type {Map<number, string>} */
  #colors = new Map();

  /** @param {CanvasRenderingContext2D} context @param {Picture} picture */
  constructor(context, picture) {
    this.context = context;
    this.picture = picture;
    this.ink = themeValue("text");
    this.faintInk = themeValue("faint");
    this.quiet = themeValue("quiet-frame");
    this.stripes = stripes(context, themeValue("stripe"));
    this.font = `12px ${themeValue("sans")}`;
  }

  /** @param {Frame} frame */
  #colorOf(frame) {
    const { head, matches } = this.picture;
    if (frame.fn === ROOT || (matches && !matches[frame.fn])) return this.quiet;
    if (head.change) return changeColor(Math.max(-1, Math.min(1, growthOf(frame))));
    const { names, images } = head.functions;
    const color =
      this.#colors.get(frame.fn) ??
      imageColor(images[frame.fn], (hashOf(names[frame.fn]) % 9) / 4 - 1);
    this.#colors.set(frame.fn, color);
    return color;
  }

  /** @param {Frame} frame @param {number} top */
  paintFrame(frame, top) {
    const { context, picture } = this;
    const [left, fullWidth] = placeOf(picture, frame);
    const width = fullWidth - Math.min(1, fullWidth / 4);
    const isStriped = picture.head.change
      ? growthOf(frame) < -0.05
      : picture.head.functions.kinds[frame.fn] === "cut" || frame.new < 0;
    context.globalAlpha = frame.depth < picture.zoom.depth ? 0.55 : 1;
    context.beginPath();
    context.roundRect(left, top, width, ROW_HEIGHT - 1, width > 6 ? 2.5 : 0);
    context.fillStyle = this.#colorOf(frame);
    context.fill();
    if (isStriped) {
      context.fillStyle = this.stripes;
      context.fill();
    }
    context.globalAlpha = 1;
    if (picture.matches?.[frame.fn]) {
      context.fillStyle = this.ink;
      context.fillRect(left, top + ROW_HEIGHT - 3, width, 2);
    }
    if (width >= LEAST_LABEL_WIDTH) this.#label(frame, left, top, width);
  }

  /** @param {Frame} frame @param {number} left @param {number} top @param {number} width */
  #label(frame, left, top, width) {
    const { context } = this;
    const { head, matches } = this.picture;
    const middle = top + ROW_HEIGHT / 2;
    const growth = head.change ? growthOf(frame) : 0;
    const arrow = growth > 0.05 ? "▲ " : growth < -0.05 ? "▼ " : "";
    const name = fitText(context, arrow + shortNameOf(head, frame), width - 2 * PADDING);
    context.fillStyle = matches && !matches[frame.fn] ? this.faintInk : this.ink;
    context.fillText(name, left + PADDING, middle);
    if (width < 120) return;
    const cost = head.change
      ? formatGrowth(frame)
      : (frame.fn !== ROOT && formatShareOf(frame.new, head)) || formatValue(frame.new, head.unit);
    const costWidth = context.measureText(cost).width;
    if (context.measureText(name).width + costWidth + 5 * PADDING > width) return;
    context.globalAlpha = 0.7;
    context.fillText(cost, left + width - PADDING - costWidth, middle);
    context.globalAlpha = 1;
  }

  /**
   * Children too narrow to draw become one thin strip, so that they do not pass for self cost.
   * @param {Frame} frame @param {number} top
   */
  paintCrumbs(frame, top) {
    const { picture } = this;
    if (frame.depth < picture.zoom.depth) return;
    const crumbs = frame.children?.filter((child) => placeOf(picture, child)[1] < 1) ?? [];
    if (!crumbs.length) return;
    const [left] = placeOf(picture, crumbs[0]);
    const [lastLeft, lastWidth] = placeOf(picture, crumbs[crumbs.length - 1]);
    this.context.fillStyle = this.faintInk;
    this.context.globalAlpha = 0.35;
    this.context.fillRect(left, top + ROW_HEIGHT, lastLeft + lastWidth - left, 4);
    this.context.globalAlpha = 1;
  }
}

/**
 * @param {HTMLCanvasElement} canvas @param {Picture} picture
 * @param {number} scrolled @param {number} height
 */
export function paintFlame(canvas, picture, scrolled, height) {
  const painter = new Painter(prepareCanvas(canvas, picture.width, height), picture);
  painter.context.font = painter.font;
  const first = Math.max(0, Math.floor(scrolled / ROW_HEIGHT) - 1);
  for (const row of picture.rows.slice(first, Math.ceil((scrolled + height) / ROW_HEIGHT))) {
    for (const frame of row) {
      painter.paintFrame(frame, frame.depth * ROW_HEIGHT - scrolled);
      painter.paintCrumbs(frame, frame.depth * ROW_HEIGHT - scrolled);
    }
  }
}
