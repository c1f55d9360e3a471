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

const IMAGE_HUES = [62, 155, 305, 105, 355, 195];
const KERNEL_HUE = 245;
const CHANGE_STEPS = 32;
/** Smaller changes get neither an arrow nor stripes. */
const LEAST_GROWTH = 0.05;
const GREW_HUE = 45;
const SHRANK_HUE = 245;

/** An image keeps its hue while filters and new samples change the ranks. */
const hues = new Map([["[kernel]", KERNEL_HUE]]);

/** @param {string} image */
function hueOf(image) {
  const hue = hues.get(image) ?? IMAGE_HUES[hues.size - 1] ?? hashOf(image) % 360;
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
const shortNameOf = ({ functions }, { fn }) =>
  fn === ROOT ? "all" : functions.short_names[fn] || functions.names[fn];

/**
 * Ever shorter forms of a name. Neighbours share their outer scopes, so those go first.
 * @param {string} name
 */
function formsOf(name) {
  const scopes = name.split("::");
  return [...new Set([name, scopes.slice(-2).join("::"), scopes[scopes.length - 1]])];
}

/** @param {FlameHead} head @param {Frame} frame */
const isStriped = (head, frame) =>
  head.change
    ? growthOf(frame) < -LEAST_GROWTH
    : head.functions.kinds[frame.fn] === "cut" || frame.new < 0;

class Painter {
  /** @type {Map<string, string>} */
  #colors = new Map();

  /** @param {CanvasRenderingContext2D} context @param {Picture} picture @param {number} scrolled */
  constructor(context, picture, scrolled) {
    this.scrolled = scrolled;
    this.density = devicePixelRatio;
    this.context = context;
    this.picture = picture;
    this.ink = themeValue("text");
    this.faintInk = themeValue("faint");
    this.quiet = themeValue("quiet-frame");
    this.stripes = stripes(context, themeValue("stripe"));
    context.font = `12px ${themeValue("sans")}`;
  }

  /** @param {Frame} frame */
  #colorOf(frame) {
    const { head, matches } = this.picture;
    if (frame.fn === ROOT || (matches && !matches[frame.fn])) return this.quiet;
    const image = head.functions.images[frame.fn];
    const step = head.change
      ? Math.round(Math.max(-1, Math.min(1, growthOf(frame))) * CHANGE_STEPS)
      : (hashOf(head.functions.names[frame.fn].slice(-8)) % 5) - 2;
    const key = head.change ? String(step) : `${step} ${image}`;
    const color =
      this.#colors.get(key) ??
      (head.change ? changeColor(step / CHANGE_STEPS) : imageColor(image, step / 2));
    this.#colors.set(key, color);
    return color;
  }

  /** A change of colour costs more than a box, so each colour is set once. */
  paintBoxes(/** @type {Frame[]} */ frames) {
    const { context, picture } = this;
    /** @type {Map<string, Frame[]>} */
    const byColor = new Map();
    for (const frame of frames) {
      const color = this.#colorOf(frame);
      if (!byColor.get(color)?.push(frame)) byColor.set(color, [frame]);
    }
    for (const [color, alike] of byColor) {
      context.fillStyle = color;
      for (const frame of alike) this.#fill(frame);
    }
    context.fillStyle = this.stripes;
    for (const frame of frames) if (isStriped(picture.head, frame)) this.#fill(frame);
    context.fillStyle = this.ink;
    for (const frame of frames) {
      if (!picture.matches?.[frame.fn]) continue;
      const [left, top, width] = this.#boxOf(frame);
      context.fillRect(left, top + ROW_HEIGHT - 3, width, 2);
    }
  }

  /** On whole pixels of the screen, with a gap where there is room. @param {Frame} frame */
  #boxOf(frame) {
    const [exactLeft, exactWidth] = placeOf(this.picture, frame);
    const left = Math.round(exactLeft * this.density) / this.density;
    const width = Math.round((exactLeft + exactWidth) * this.density) / this.density - left;
    return [left, frame.depth * ROW_HEIGHT - this.scrolled, width > 2 ? width - 1 : width];
  }

  /** @param {Frame} frame */
  #fill(frame) {
    const { context } = this;
    const [left, top, width] = this.#boxOf(frame);
    if (width < LEAST_LABEL_WIDTH) return context.fillRect(left, top, width, ROW_HEIGHT - 1);
    context.globalAlpha = frame.depth < this.picture.zoom.depth ? 0.55 : 1;
    context.beginPath();
    context.roundRect(left, top, width, ROW_HEIGHT - 1, 2.5);
    context.fill();
    context.globalAlpha = 1;
  }

  /** @param {Frame} frame */
  paintLabel(frame) {
    const [left, top, width] = this.#boxOf(frame);
    if (width < LEAST_LABEL_WIDTH) return;
    const { context } = this;
    const { head, matches } = this.picture;
    const middle = top + ROW_HEIGHT / 2;
    const growth = head.change ? growthOf(frame) : 0;
    const arrow = growth > LEAST_GROWTH ? "▲ " : growth < -LEAST_GROWTH ? "▼ " : "";
    const forms = formsOf(shortNameOf(head, frame)).map((form) => arrow + form);
    const name = fitText(context, forms, width - 2 * PADDING);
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
   * @param {Frame[]} frames
   */
  paintCrumbs(frames) {
    const { context, picture } = this;
    const pixel = picture.zoom.weight / picture.width;
    context.fillStyle = this.faintInk;
    context.globalAlpha = 0.35;
    for (const frame of frames) {
      const first = frame.children?.find((child) => child.weight < pixel);
      const last = frame.children?.at(-1);
      if (!first || !last || frame.depth < picture.zoom.depth) continue;
      const top = first.depth * ROW_HEIGHT - this.scrolled;
      const width = (last.left + last.weight - first.left) / pixel;
      if (width >= 1) context.fillRect(placeOf(picture, first)[0], top, width, 4);
    }
    context.globalAlpha = 1;
  }
}

/**
 * @param {HTMLCanvasElement} canvas @param {Picture} picture
 * @param {number} scrolled @param {number} height
 */
export function paintFlame(canvas, picture, scrolled, height) {
  const painter = new Painter(prepareCanvas(canvas, picture.width, height), picture, scrolled);
  const first = Math.max(0, Math.floor(scrolled / ROW_HEIGHT) - 1);
  const frames = picture.rows.slice(first, Math.ceil((scrolled + height) / ROW_HEIGHT)).flat();
  painter.paintBoxes(frames);
  painter.paintCrumbs(frames);
  for (const frame of frames) painter.paintLabel(frame);
}
