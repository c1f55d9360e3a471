/*
 * Holds an event that the kernel reports at each occurrence to about a rate on each CPU. One in k
 * is taken at random with weight k, and k follows only from earlier occurrences, so sums are
 * unbiased. The kernel's own way is not: it counts what the filters drop, and lags behind bursts.
 */
#pragma once

#include "shared.h"

#define SAMPLES_PER_WINDOW 4

struct pace {
	unsigned long window_start;
	unsigned int count;
	unsigned int earlier_count; /* in the window before */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SAMPLER_MAX_SOURCES);
	__type(key, unsigned int);
	__type(value, struct pace);
} paces SEC(".maps");

/* How many occurrences this one stands for; 0 if it is left out. */
__noinline unsigned int pace_weight(unsigned int source)
{
	unsigned long window =
		state.paced_intervals[source % SAMPLER_MAX_SOURCES] * SAMPLES_PER_WINDOW;
	struct pace *pace = window ? bpf_map_lookup_elem(&paces, &source) : 0;
	if (!pace)
		return 1;
	unsigned long now = bpf_ktime_get_ns(), age = now - pace->window_start;
	if (age >= window)
		*pace = (struct pace){ now, 0, age < 2 * window ? pace->count : 0 };
	unsigned int recent = pace->count > pace->earlier_count ? pace->count : pace->earlier_count;
	unsigned int weight = 1 + recent / SAMPLES_PER_WINDOW;
	pace->count++;
	return bpf_get_prandom_u32() % weight ? 0 : weight;
}
