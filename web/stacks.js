// The call tree of src/viewer/answer_flame.c, in flat arrays. Parents come before their children.

/** @import { FlameHead } from "./types.js" */

class Varints {
  /** @param {Uint8Array} bytes @param {number} at */
  constructor(bytes, at) {
    this.bytes = bytes;
    this.at = at;
  }

  next() {
    let byte = this.bytes[this.at++];
    let number = byte & 0x7f;
    for (let scale = 0x80; byte & 0x80; scale *= 0x80) {
      byte = this.bytes[this.at++];
      number += (byte & 0x7f) * scale;
    }
    return number;
  }
}

/** Node 0 is the root. In a difference, the nodes below `firstNew` are the old side's. */
export class Stacks {
  /** @param {ArrayBuffer} answer */
  constructor(answer) {
    const bytes = new Uint8Array(answer);
    const headEnd = bytes.indexOf(0);
    /** @type {FlameHead} */
    this.head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headEnd)));
    const [oldCount, newCount] = this.head.node_counts;
    this.firstNew = 1 + oldCount;
    this.count = this.firstNew + newCount;
    this.parents = new Int32Array(this.count);
    this.functions = new Int32Array(this.count);
    this.selves = new Float64Array(this.count);
    /** The node after the last descendant. */
    this.ends = new Int32Array(this.count);
    this.totals = new Float64Array(this.count);
    /** Totals of the costs without their signs. */
    this.weights = new Float64Array(this.count);
    /** @type {(a: number, b: number) => number} */
    this.combine = this.head.is_maximum ? Math.max : (a, b) => a + b;
    this.#read(bytes, headEnd + 1);
    this.#sum();
  }

  /** @param {Uint8Array} bytes @param {number} start */
  #read(bytes, start) {
    const { parents, functions, selves, count, firstNew } = this;
    const numbers = new Varints(bytes, start);
    for (let node = 1; node < count; node++) {
      let parent = node === firstNew ? 0 : node - 1;
      for (let climb = numbers.next(); climb > 0; climb--) parent = parents[parent];
      parents[node] = parent;
      functions[node] = numbers.next();
      const isNegative = bytes[numbers.at] & 1;
      const zigzag = numbers.next();
      selves[node] = isNegative ? -(zigzag + 1) / 2 : zigzag / 2;
    }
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
