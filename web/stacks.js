// The call tree of src/viewer/answer_flame.c, in flat arrays. Parents come before their children.
import { splitAnswer, Varints } from "./varints.js";

/** @import { FlameHead } from "./types.js" */

/** @param {{is_maximum: boolean}} head @returns {(a: number, b: number) => number} */
export const combinerOf = (head) => (head.is_maximum ? Math.max : (a, b) => a + b);

/** @param {Response} response */
export async function readStacks(response) {
  const { head, bytes } = await splitAnswer(response);
  const firstNew = 1 + head.node_counts[0];
  const count = firstNew + head.node_counts[1];
  const [parents, functions] = [new Int32Array(count), new Int32Array(count)];
  const selves = new Float64Array(count);
  const numbers = new Varints(bytes);
  for (let node = 1; node < count; node++) {
    let parent = node === firstNew ? 0 : node - 1;
    for (let climb = numbers.next(); climb > 0; climb--) parent = parents[parent];
    parents[node] = parent;
    functions[node] = numbers.next();
    selves[node] = numbers.nextSigned();
  }
  return new Stacks(head, parents, functions, selves);
}

/** Node 0 is the root. In a difference, the nodes below `firstNew` are the old side's. */
export class Stacks {
  /** @type {Map<number, {old: number, new: number}>} */
  #functionCosts = new Map();

  /**
   * @param {FlameHead} head @param {Int32Array} parents @param {Int32Array} functions
   * @param {Float64Array} selves
   */
  constructor(head, parents, functions, selves) {
    this.head = head;
    this.firstNew = 1 + head.node_counts[0];
    this.count = parents.length;
    this.parents = parents;
    this.functions = functions;
    this.selves = selves;
    /** The node after the last descendant. */
    this.ends = new Int32Array(this.count);
    this.totals = new Float64Array(this.count);
    /** Totals of the costs without their signs. */
    this.weights = new Float64Array(this.count);
    this.combine = combinerOf(head);
    this.#sum();
  }

  #sum() {
    const { parents, selves, ends, totals, weights, combine } = this;
    for (let node = this.count - 1; node > 0; node--) {
      const parent = parents[node];
      ends[node] ||= node + 1;
      ends[parent] ||= ends[node];
      totals[node] = combine(totals[node], selves[node]);
      totals[parent] = combine(totals[parent], totals[node]);
      weights[node] += Math.abs(selves[node]);
      weights[parent] += weights[node];
    }
  }

  /**
   * The cost of the stacks that hold a chosen function, each stack once.
   * @param {Uint8Array} isChosen By function.
   */
  costThrough(isChosen) {
    const costs = { old: 0, new: 0 };
    for (let node = 1; node < this.count;) {
      if (isChosen[this.functions[node]]) {
        const side = node < this.firstNew ? "old" : "new";
        costs[side] = this.combine(costs[side], this.totals[node]);
        node = this.ends[node];
      } else {
        node++;
      }
    }
    return costs;
  }

  /** @param {number} fn */
  costOfFunction(fn) {
    const isChosen = new Uint8Array(this.head.functions.names.length).fill(1, fn, fn + 1);
    const costs = this.#functionCosts.get(fn) ?? this.costThrough(isChosen);
    this.#functionCosts.set(fn, costs);
    return costs;
  }

  /** The images, by how much of the graph they fill. */
  rankImages() {
    const { images } = this.head.functions;
    const byFunction = new Float64Array(images.length);
    for (let node = 1; node < this.count; node++)
      byFunction[this.functions[node]] += this.weights[node];
    /** @type {Map<string, number>} */
    const byImage = new Map();
    byFunction.forEach((cost, fn) =>
      byImage.set(images[fn], (byImage.get(images[fn]) ?? 0) + cost),
    );
    const ranked = [...byImage].filter(([image, cost]) => image && cost);
    return ranked.sort((a, b) => b[1] - a[1]).map(([image]) => image);
  }
}
