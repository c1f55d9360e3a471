// A function's source in an exported page, with the costs that a filter leaves to its lines.
import { spellFunction } from "./filters.js";
import { identityOf } from "./names.js";

/** @import { Selection } from "./selection.js" */
/** @import { ListingRow } from "./types.js" */

const ELSEWHERE = -1;

/**
 * By line, the costliest first.
 * @param {Selection} selection @param {number} fn @param {ListingRow[]} carried
 */
function findCalls(selection, fn, carried) {
  const { functions, parents, head } = selection.samples;
  const [lines, count] = [selection.samples.column("line"), head.functions.names.length];
  const inlined = new Set(
    carried.map((row) => row.is_inlined && row.callee && spellFunction(row.callee)),
  );
  const costs = selection.costsBy((node) =>
    functions[parents[node]] === fn ? lines[parents[node]] * count + functions[node] : ELSEWHERE,
  );
  costs.delete(ELSEWHERE);
  return [...costs]
    .sort((a, b) => Math.abs(b[1].total) - Math.abs(a[1].total))
    .map(([key, { total }]) => {
      const callee = identityOf(head.functions, key % count);
      return /** @type {ListingRow} */ ({
        kind: "call",
        line: Math.floor(key / count),
        text: callee.name,
        short_name: head.functions.short_names[key % count],
        callee,
        total,
        is_inlined: inlined.has(spellFunction(callee)),
      });
    });
}

/**
 * A line that was not hot in the whole export has no text. Gives nothing if the samples do not tell
 * lines, or the function has them in several files.
 * @param {Selection} selection @param {number} fn @param {ListingRow[]} carried
 * @returns {ListingRow[] | undefined}
 */
export function selectSource(selection, fn, carried) {
  const { samples } = selection;
  const [lines, files] = [samples.column("line"), samples.column("file")];
  const ownFiles = new Set(files.filter((_, node) => samples.functions[node] === fn));
  if (!samples.head.has_lines || ownFiles.size > 1) return undefined;
  const costs = selection.costsBy((node) =>
    samples.functions[node] === fn ? lines[node] : ELSEWHERE,
  );
  costs.delete(ELSEWHERE);
  const calls = findCalls(selection, fn, carried);
  const texts = new Map(
    carried.filter(({ kind }) => kind === "line").map(({ line = 0, text }) => [line, text]),
  );
  const numbers = [...new Set([...texts.keys(), ...costs.keys()])].sort((a, b) => a - b);
  return [
    ...carried.filter(({ kind }) => kind === "file" || kind === "note"),
    ...numbers.flatMap(
      (line, index) =>
        /** @type {ListingRow[]} */ ([
          ...(index && line > numbers[index - 1] + 1 ? [{ kind: "fold" }] : []),
          { kind: "line", line, text: texts.get(line), ...costs.get(line) },
          ...calls.filter((call) => call.line === line),
        ]),
    ),
  ];
}
