/*
 * Keeps the interrupts of hardware counters short. The kernel times them, and whenever their
 * average is longer than ever before it lowers perf_event_max_sample_rate, for the whole machine
 * and for good, to 0.2 s divided by that average. So where samples are costly, one in k is taken at
 * random with weight k. Since k follows only from earlier samples, sums are unbiased.
 */
#pragma once

#include "shared.h"

#define COSTS_AVERAGED 4
/* No sample takes this long, unless the host of a virtual machine withheld the CPU. */
#define MAX_COST_NS 4000000

/* The nanoseconds that this CPU's recent samples took. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, unsigned int);
	__type(value, unsigned long);
} sample_costs SEC(".maps");

/* How many overflows this one stands for; 0 if it is left out. */
__noinline unsigned int overflow_weight(void)
{
	const unsigned long *cost = bpf_map_lookup_elem(&sample_costs, &(unsigned int){ 0 });
	unsigned int weight = cost ? 1 + *cost / state.interrupt_budget : 1;
	return bpf_get_prandom_u32() % weight ? 0 : weight;
}

__noinline int note_cost_since(unsigned long start)
{
	unsigned long *cost = bpf_map_lookup_elem(&sample_costs, &(unsigned int){ 0 });
	unsigned long latest = bpf_ktime_get_ns() - start;
	if (cost)
		*cost += (latest < MAX_COST_NS ? latest : MAX_COST_NS) / COSTS_AVERAGED -
			 *cost / COSTS_AVERAGED;
	return 0;
}
