// The answers that an exported page carries (src/viewer/offline.c).

const carried = new Map(
  [...document.querySelectorAll("script[data-answer]")].map((script) => [
    script.getAttribute("data-answer"),
    script,
  ]),
);

export const isOffline = carried.size > 0;

/** @param {string} key */
export const carries = (key) => carried.has(key);

/** @param {string} key */
export function unpack(key) {
  const text = carried.get(key)?.textContent;
  if (!text) throw new Error("this exported page does not hold that view");
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}
