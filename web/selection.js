// The answers that the server would give for a filter, worked out from an exported page's samples.
import { combinerOf, Stacks } from "./stacks.js";
import { formatValue } from "./units.js";

/** @import { Parameters } from "./api.js" */
/** @import { Samples } from "./samples.js" */
/** @import { Call, Calls, FunctionCost, Head, Table, TableRow } from "./types.js" */

/** As in src/query/groups.h. */
const GROUP_CUT = 1;
const GROUP_UNKNOWN = 2;

export class Selection {
  /**
   * @param {Samples} samples @param {number} metric Its place in the list.
   * @param {Head} whole That of the metric without a filter. @param {Parameters} filter
   */
  constructor(samples, metric, whole, filter) {
    this.samples = samples;
    this.showsOwn = filter.own === "1";
    this.combine = combinerOf(whole);
    this.costs = samples.costs(metric, whole, filter);
    this.leaves = samples.column(this.showsOwn ? "own leaf" : "leaf");
    this.stackCosts = this.#sum(this.costs, samples.column("stack of sample"), this.leaves.length);
    this.head = this.#makeHead(whole);
    this.stacks = new Stacks(
      {
        ...this.head,
        functions: samples.head.functions,
        node_counts: [0, samples.parents.length - 1],
      },
      samples.parents,
      samples.functions,
      this.#sum(this.stackCosts, this.leaves, samples.parents.length),
    );
  }

  /** @param {Float64Array} costs @param {Float64Array} groups Of each. @param {number} count */
  #sum(costs, groups, count) {
    const sums = new Float64Array(count);
    for (let i = 0; i < costs.length; i++)
      if (costs[i]) sums[groups[i]] = this.combine(sums[groups[i]], costs[i]);
    return sums;
  }

  /** @param {Head} whole @returns {Head} */
  #makeHead(whole) {
    const total = this.stackCosts.reduce((sum, cost) => this.combine(sum, cost), 0);
    const magnitude = this.stackCosts.reduce((sum, cost) => this.combine(sum, Math.abs(cost)), 0);
    const { caveat } = this.samples.head;
    const part = total === whole.total ? "" : ` of ${formatValue(whole.total, whole.unit)}`;
    const facts = [
      `${formatValue(total, whole.unit)}${part} ${whole.metric}`,
      this.showsOwn && "own code",
      caveat && "stacks estimated",
    ];
    return {
      ...whole,
      total,
      magnitude,
      has_shares: !whole.is_maximum && total === magnitude,
      facts: facts.filter(Boolean).join(" · "),
      caveats: [...whole.caveats, caveat],
    };
  }

  /**
   * A stack counts once for a group, however often it passes.
   * @param {(node: number) => number} groupOf
   */
  costsBy(groupOf) {
    const { count, ends, selves, totals, weights } = this.stacks;
    /** @type {Map<number, {self: number, total: number, until: number}>} */
    const groups = new Map();
    for (let node = 1; node < count; node = weights[node] ? node + 1 : ends[node]) {
      if (!weights[node]) continue;
      const group = groups.get(groupOf(node)) ?? { self: 0, total: 0, until: 0 };
      groups.set(groupOf(node), group);
      group.self = this.combine(group.self, selves[node]);
      if (node < group.until) continue;
      group.total = this.combine(group.total, totals[node]);
      group.until = ends[node];
    }
    return groups;
  }

  /** @returns {Calls} */
  calls() {
    const { functions, parents, head } = this.stacks;
    const count = head.functions.names.length;
    const pairs = this.costsBy((node) => functions[parents[node]] * count + functions[node]);
    return {
      ...head,
      has_calls: false,
      costs: [...this.costsBy((node) => functions[node])].map(
        ([fn, { self, total }]) => /** @type {FunctionCost} */ ([fn, self, total, 0]),
      ),
      calls: [...pairs]
        .filter(([pair]) => pair >= count)
        .map(
          ([pair, { total }]) =>
            /** @type {Call} */ ([Math.floor(pair / count), pair % count, total, 0, false]),
        ),
    };
  }

  /** By own function: the function that it calls for most of its self cost. */
  #findVias() {
    const { functions, head } = this.samples;
    const count = head.functions.names.length;
    /** @type {Map<number, number>} */
    const ways = new Map();
    this.samples.column("via").forEach((via, stack) => {
      const way = functions[this.leaves[stack]] * count + via;
      if (via && this.stackCosts[stack])
        ways.set(way, this.combine(ways.get(way) ?? 0, this.stackCosts[stack]));
    });
    const costliestLast = [...ways].sort((a, b) => Math.abs(a[1]) - Math.abs(b[1]));
    return new Map(
      costliestLast.map(([way, cost]) => [Math.floor(way / count), { fn: way % count, cost }]),
    );
  }

  /** A stack that was cut before its first frame ran somewhere unknown. @param {string} by */
  #costsOfCode(by) {
    const column = this.samples.column(by);
    const groups = this.costsBy((node) => column[node]);
    const cut = groups.get(GROUP_CUT)?.self ?? 0;
    const { self = 0, total = 0 } = groups.get(GROUP_UNKNOWN) ?? {};
    groups.set(GROUP_UNKNOWN, {
      self: this.combine(self, cut),
      total: this.combine(total, cut),
      until: 0,
    });
    groups.delete(GROUP_CUT);
    return [...groups].map(([group, costs]) => ({ group, self: costs.self, total: costs.total }));
  }

  /** @param {string} by */
  #costsOfOwners(by) {
    const { samples } = this;
    const owners = samples.column(by);
    const ofThreads = this.#sum(this.costs, samples.column("thread of sample"), owners.length);
    const sums = this.#sum(ofThreads, owners, samples.head.rows[by].length);
    return Array.from(sums, (cost, group) => ({ group, self: cost, total: cost }));
  }

  /** @param {string} by @returns {Table} */
  table(by) {
    const { functions, rows } = this.samples.head;
    const isOfCode = ["function", "file", "image"].includes(by);
    const costs = (isOfCode ? this.#costsOfCode(by) : this.#costsOfOwners(by))
      .filter(({ self, total }) => self || total)
      .sort((a, b) => Math.abs(b.self) - Math.abs(a.self) || Math.abs(b.total) - Math.abs(a.total));
    if (by !== "function")
      return {
        ...this.head,
        short_names: [],
        rows: costs.map(({ group, ...rest }) => ({ ...rows[by][group], ...rest })),
      };
    const vias = this.showsOwn ? this.#findVias() : undefined;
    const { names, images, files, short_names: shortNames } = functions;
    /** @type {TableRow[]} */
    const functionRows = costs.map(({ group, ...rest }) => {
      const via = vias?.get(group);
      const identity = { name: names[group], image: images[group], file: files[group] };
      return { ...identity, ...rest, ...(via && { via: names[via.fn], via_cost: via.cost }) };
    });
    return {
      ...this.head,
      rows: functionRows,
      short_names: costs.map(({ group }) => shortNames[group]),
      short_vias: costs.map(({ group }) => shortNames[vias?.get(group)?.fn ?? 0]),
    };
  }
}
