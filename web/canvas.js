// What the flame graph and the timeline share.

/** @param {string} name Of a variable in base.css. */
export const themeValue = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * Clears the canvas and gives it a pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const [columns, rows] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== columns) canvas.width = columns;
  if (canvas.height !== rows) canvas.height = rows;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.letterSpacing = "0.01px"; // turns ligatures off
  context.textBaseline = "middle";
  return context;
}

/**
 * Stripes say what colour says, for those who cannot see the colour.
 * @param {CanvasRenderingContext2D} context @param {string} color
 */
export function stripes(context, color) {
  const size = 6;
  const tile = new OffscreenCanvas(size, size);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.fillStyle = color;
  for (let step = 0; step < size; step++) pen.fillRect(step, size - 1 - step, 1, 1);
  return /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
}

/**
 * The first form of a text that fits, or else the start of the last with an ellipsis.
 * @param {CanvasRenderingContext2D} context @param {string[]} forms @param {number} room
 */
export function fitText(context, forms, room) {
  const narrowest = 3;
  const mostLetters = Math.ceil(room / narrowest);
  for (const form of forms)
    if (form.length <= mostLetters && context.measureText(form).width <= room) return form;
  let shown = forms[forms.length - 1].slice(0, mostLetters);
  let width = context.measureText(shown).width;
  do {
    shown = shown.slice(0, Math.min(shown.length - 1, Math.floor((shown.length * room) / width)));
    width = context.measureText(`${shown}…`).width;
  } while (shown && width > room);
  return shown.length > 1 ? `${shown}…` : "";
}
