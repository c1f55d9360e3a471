/*
 * Self and inclusive costs of places: lines, instructions, functions, or anything else that the
 * caller makes out of locations. A stack counts once towards a place, however often it passes.
 */
#pragma once

#include "query/groups.h"
#include "query/query.h"

/* Says that `location` lies in `place`. Places are dense ids of the caller's choosing. */
struct place_link {
	uint32_t location;
	uint32_t place;
	uint32_t function; /* the group that the place is in */
	uint32_t inlined;  /* the group whose inlined code the location is; 0 if the place's own */
};

/* What a place spends in one function that it calls. */
struct place_call {
	uint32_t place;
	uint32_t callee; /* a group */
	/* not in the key */
	int64_t cost;
	int64_t calls; /* 0 if unknown */
	bool is_inlined;
	bool is_bound;
};

struct place_cost {
	int64_t self;
	int64_t total;
	bool is_bound; /* call arcs cannot tell which calls came back here, so `total` may be high
			*/
	uint32_t call_count;
	const struct place_call *calls; /* costliest first */
};

struct place_costs {
	struct place_cost *of; /* by place */
	struct table calls;
};

void place_costs_free(struct place_costs *costs);
AUTO_DEFINE(place_costs)

/* A query's costs, read once for any number of sets of places. */
struct places;

/* `functions` must be by function. Stacks without call sites give self costs only. */
struct places *places_new(const struct query *query, struct groups *functions);
void places_free(struct places *places);

bool places_location_has_cost(const struct places *places, uint32_t location);

/* Whether even the totals of whole functions may be high. */
bool places_have_upper_bounds(const struct places *places);

/* `links` is of struct place_link, with places below `count`. */
struct place_costs *places_measure(const struct places *places, const GArray *links, size_t count);
