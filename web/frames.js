// The boxes of a flame graph. A frame finds its children when it first is wide enough to be seen,
// so the work follows the size of the window, not of the profile.

/** @import { Stacks } from "./stacks.js" */

export const ROOT = -1;

export class Frame {
  /** `left` and `weight` place the frame in the whole graph, in units of cost. */
  left = 0;
  weight = 0;
  old = 0;
  new = 0;
  /** Of the new side; known once the children are. */
  self = 0;
  /**
   * Top-down, the nodes that the frame stands for. Bottom-up, pairs of such a node and the one
   * below it whose self cost is being traced.
   * @type {number[]}
   */
  members = [];
  /** @type {Frame[] | null} */
  children = null;

  /** @param {Frame | null} parent @param {number} fn */
  constructor(parent, fn) {
    this.parent = parent;
    this.fn = fn;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** From the root to this frame. */
  lineage() {
    const frames = [];
    for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent)
      frames.push(frame);
    return frames.reverse();
  }
}

/** FNV-1a. @param {string} text */
export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

export class Frames {
  /** @param {Stacks} stacks @param {boolean} isBottomUp */
  constructor(stacks, isBottomUp) {
    this.stacks = stacks;
    this.isBottomUp = isBottomUp;
    this.root = new Frame(null, ROOT);
    this.root.members = [0];
    for (const child of this.childrenOf(this.root)) {
      this.root.weight += child.weight;
      this.root.old = stacks.combine(this.root.old, child.old);
      this.root.new = stacks.combine(this.root.new, child.new);
    }
  }

  /** The widest first. @param {Frame} frame */
  childrenOf(frame) {
    if (frame.children) return frame.children;
    /** @type {Map<number, Frame>} */
    const found = new Map();
    const { functions, firstNew, combine } = this.stacks;
    /** @type {(node: number, cost: number, weight: number) => number[]} */
    const add = (node, cost, weight) => {
      let child = found.get(functions[node]);
      if (!child) found.set(functions[node], (child = new Frame(frame, functions[node])));
      child.weight += weight;
      if (node < firstNew) child.old = combine(child.old, cost);
      else child.new = combine(child.new, cost);
      return child.members;
    };
    if (this.isBottomUp) this.#addCallers(frame, add);
    else this.#addCallees(frame, add);
    frame.members = [];
    frame.children = [...found.values()].sort((a, b) => b.weight - a.weight || a.fn - b.fn);
    let left = frame.left;
    for (const child of frame.children) {
      child.left = left;
      left += child.weight;
    }
    return frame.children;
  }

  /** @param {Frame} frame @param {(node: number, cost: number, weight: number) => number[]} add */
  #addCallees(frame, add) {
    const { ends, selves, totals, weights, firstNew, combine } = this.stacks;
    for (const node of frame.members) {
      if (node >= firstNew) frame.self = combine(frame.self, selves[node]);
      for (let child = node + 1; child < ends[node]; child = ends[child])
        if (weights[child]) add(child, totals[child], weights[child]).push(child);
    }
  }

  /** @param {Frame} frame @param {(node: number, cost: number, weight: number) => number[]} add */
  #addCallers(frame, add) {
    const { parents, selves, count } = this.stacks;
    /** @type {(node: number, origin: number) => void} */
    const trace = (node, origin) => {
      const cost = selves[origin];
      if (node && cost) add(node, cost, Math.abs(cost)).push(node, origin);
    };
    const { members } = frame;
    if (frame.fn === ROOT) for (let node = 1; node < count; node++) trace(node, node);
    else for (let i = 0; i < members.length; i += 2) trace(parents[members[i]], members[i + 1]);
  }

  /** @param {Frame} frame */
  #stepTo(frame) {
    const { names, images, files } = this.stacks.head.functions;
    const hash = hashOf(`${names[frame.fn]}\n${images[frame.fn]}\n${files[frame.fn]}`);
    return (hash >>> 2).toString(36);
  }

  /** Names a frame in a URL, in a way that outlasts filters and new samples. */
  pathOf = (/** @type {Frame} */ frame) =>
    frame
      .lineage()
      .slice(1)
      .map((step) => this.#stepTo(step))
      .join(".");

  /** The frame at a path, or the last that exists on the way there. @param {string} path */
  find(path) {
    let frame = this.root;
    for (const step of path.split(".").filter(Boolean)) {
      const next = this.childrenOf(frame).find((child) => this.#stepTo(child) === step);
      if (!next) break;
      frame = next;
    }
    return frame;
  }

  /**
   * The frames to draw when `zoom` fills the width, by depth and from the left.
   * @param {Frame} zoom @param {number} leastWeight
   */
  rowsBelow(zoom, leastWeight) {
    const rows = zoom.lineage().map((frame) => [frame]);
    for (;;) {
      const row = [];
      for (const frame of rows[rows.length - 1]) {
        for (const child of this.childrenOf(frame)) {
          if (child.weight < leastWeight) break;
          row.push(child);
        }
      }
      if (!row.length) return rows;
      rows.push(row);
    }
  }
}
