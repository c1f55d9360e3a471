// The samples that an exported page carries (src/viewer/answer_samples.c), and what a filter leaves
// of each. The rules are those of src/query/scan.c and wait_range.c.
//
// The columns by node are "parent" (how far back it is), "function", "file", "line" and "image". By
// stack they are its last node "leaf", the same for own code, and the function "via" which that
// leaves. By thread there is its row in each table. The rest are by sample. A wait has a "lead": it
// begins that many nanoseconds before its "time".
import { readFunction, readSpan } from "./filters.js";
import { Varints } from "./varints.js";

/** @import { Parameters } from "./api.js" */
/** @import { Head, SamplesHead } from "./types.js" */

/** @type {(from: number, to: number, start: number, end: number) => number} */
const overlap = (from, to, start, end) => Math.max(0, Math.min(to, end) - Math.max(from, start));

export class Samples {
  /** @type {Map<string, {count: number, bytes: Uint8Array, numbers?: Float64Array}>} */
  #columns = new Map();

  /** @param {{head: SamplesHead, bytes: Uint8Array}} answer */
  constructor({ head, bytes }) {
    this.head = head;
    let at = 0;
    for (const [name, count, size] of head.columns)
      this.#columns.set(name, { count, bytes: bytes.subarray(at, (at += size)) });
    for (const steps of ["time", "leaf", "own leaf"].map((name) => this.column(name)))
      for (let i = 1; i < steps.length; i++) steps[i] += steps[i - 1];
    this.times = this.column("time");
    /** By thread. */
    this.threads = Array.from(this.column("thread"), (row) => head.rows.thread[row]);
    this.#orderNodes();
    this.parents = Int32Array.from(this.column("parent"));
    this.functions = Int32Array.from(this.column("function"));
  }

  /** @param {string} name */
  column(name) {
    const column = this.#columns.get(name);
    if (!column) throw new Error("this exported page does not hold that view");
    if (column.numbers) return column.numbers;
    const varints = new Varints(column.bytes);
    return (column.numbers = new Float64Array(column.count).map(() => varints.nextSigned()));
  }

  /** Puts each node before its descendants with no others between, and makes parents absolute. */
  #orderNodes() {
    const parents = this.column("parent");
    parents.forEach((back, node) => (parents[node] = node - back));
    const sizes = new Int32Array(parents.length).fill(1);
    for (let node = parents.length - 1; node > 0; node--) sizes[parents[node]] += sizes[node];
    const places = new Int32Array(parents.length);
    const nextFree = new Int32Array(parents.length).fill(1);
    for (let node = 1; node < parents.length; node++) {
      places[node] = nextFree[parents[node]];
      nextFree[parents[node]] += sizes[node];
      nextFree[node] = places[node] + 1;
    }
    for (const name of ["parent", "leaf", "own leaf"])
      this.column(name).forEach((node, index, all) => (all[index] = places[node]));
    for (const name of ["parent", "function", "file", "line", "image"]) {
      const column = this.column(name);
      column.slice().forEach((value, node) => (column[places[node]] = value));
    }
  }

  /** By node: whether a function is on its path. @param {string} text */
  #findPaths(text) {
    const { name, image, file } = readFunction(text);
    const { names, images, files } = this.head.functions;
    const isWanted = names.map(
      (other, fn) =>
        other === name && (image ?? images[fn]) === images[fn] && (file ?? files[fn]) === files[fn],
    );
    const found = new Uint8Array(this.parents.length);
    for (let node = 1; node < found.length; node++)
      found[node] = found[this.parents[node]] | +isWanted[this.functions[node]];
    return found;
  }

  /** By stack. @param {Parameters} filter */
  #keptStacks({ focus, exclude }) {
    const pathsOf = (list = "") =>
      list
        .split("\n")
        .filter(Boolean)
        .map((text) => this.#findPaths(text));
    const [wanted, unwanted] = [pathsOf(focus), pathsOf(exclude)];
    return this.column("leaf").map(
      (node) => +(wanted.every((found) => found[node]) && !unwanted.some((found) => found[node])),
    );
  }

  /** By thread. @param {Parameters} filter */
  keptThreads({ pid, tid }) {
    /** @type {(list: string | undefined, id: number | undefined) => boolean} */
    const has = (list, id) => !list || list.split(",").includes(String(id));
    return this.threads.map((thread) => has(pid, thread.pid) && has(tid, thread.tid));
  }

  /** Microseconds since the start. @param {number} seconds As in the URL. */
  timeOf = (seconds) => Math.round(seconds * 1e6) - this.head.origin;

  /**
   * Gives the part of a sample's value that lies in the range and the span.
   * @param {number} metric @param {Head} head @param {Parameters} filter
   * @returns {(sample: number, value: number) => number}
   */
  #clipper(metric, head, filter) {
    const since = filter.since ? this.timeOf(Number(filter.since)) : -Infinity;
    const until = filter.until ? this.timeOf(Number(filter.until)) : Infinity;
    if (Number.isNaN(since) || Number.isNaN(until)) throw new Error("a time must be in seconds");
    const span = readSpan(filter.span);
    if (head.is_peak || !(filter.since || filter.until || span)) return (_, value) => value;
    const [leads, threads] = [this.column(`lead ${metric}`), this.column("thread of sample")];
    const [drawns, waiters] = span ? [this.column("drawn"), this.column("waiter")] : [];
    return (sample, value) => {
      const [time, lead] = [this.times[sample], leads[sample]];
      const end = time * 1000;
      if (span && ((lead && waiters?.[sample]) || this.threads[threads[sample]].tid) !== span.tid)
        return 0;
      if (!lead) {
        const isInSpan = !span || (end + 500 >= span.start && end + 500 < span.end);
        return time >= since && time < until && isInSpan ? value : 0;
      }
      const from = Math.max(end - lead, since > 0 ? since * 1000 : -Infinity);
      const to = Math.min(head.is_maximum ? end : end - lead + value, until * 1000);
      let part = Math.max(0, to - from);
      const drawn = span?.isUnfinished && end > span.end ? 0 : drawns?.[sample];
      if (span && drawn) part *= overlap(end - drawn, end, span.start, span.end) / drawn;
      else if (span) part = overlap(from, to, span.start, span.end);
      return head.is_maximum && part ? value : Math.floor(part);
    };
  }

  /**
   * What each sample costs.
   * @param {number} metric Its place in the list. @param {Head} head @param {Parameters} filter
   */
  costs(metric, head, filter) {
    const [keptStacks, keptThreads] = [this.#keptStacks(filter), this.keptThreads(filter)];
    const [stacks, threads] = [this.column("stack of sample"), this.column("thread of sample")];
    const clip = this.#clipper(metric, head, filter);
    return this.column(`value ${metric}`).map((value, sample) =>
      value && keptStacks[stacks[sample]] && keptThreads[threads[sample]] ? clip(sample, value) : 0,
    );
  }
}
