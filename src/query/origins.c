#include "query/origins.h"

#include <math.h>
#include <string.h>

#include "query/own_code.h"
#include "query/own_stacks.h"
#include "text/function_name.h"

/* Longer chains split the cost. They are used while the top ones keep this much of it. */
#define MIN_KEPT_COST 0.6
/* Of time, a way that has this much is named, though there are others. */
#define MIN_VIA_SHARE 0.6

static const char *const wrapper_names[] = {
	[ORIGINS_OF_MEMORY] =
		"(?i)(m|c|re)alloc(?!at)|alloc(ate)?\\d*(_?(n|array|zero|aligned))?(\\.|$)|"
		"(str|mem)n?dup|memalign|::operator new",
	[ORIGINS_OF_WAITS] =
		"(?i:wait|sleep|(?<![bc])lock|mutex|futex|sema|latch|park|poll|wake|notify)|"
		"(^|[_.:])(sem|cond|f?sync|signal|broadcast|acquire|release)(_|$)|^ObjectMonitor::|^__|^syscall$",
	[ORIGINS_OF_TIME] = "(?!)",
};

enum function_kind {
	KIND_PLAIN,
	KIND_RUNTIME,
	KIND_NAMELESS,
	KIND_SUSPECT, /* named like a wrapper, but not yet seen to serve several places */
	KIND_WRAPPER,
	KIND_SCRIPT,
};

/* Ids of places. */
struct chain {
	uint32_t places[ORIGIN_MAX_DEPTH];
	uint32_t via;
};

struct origins {
	const struct profile *profile;
	enum origin_purpose purpose;
	struct table places; /* of struct origin_frame */
	uint32_t *frame_places;
	uint8_t *standings;
	uint8_t *function_kinds;
	struct chain *chains; /* by stack */
};

static void classify_functions(struct origins *origins)
{
	const struct profile *profile = origins->profile;
	g_autoptr(GRegex) wrappers = g_regex_new(wrapper_names[origins->purpose],
						 G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
	origins->standings = own_code_judge(profile);
	origins->function_kinds = g_new0(uint8_t, profile_count(profile, PROFILE_FUNCTIONS));
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		const struct function *function = profile_function(profile, id);
		g_autofree char *name = name_shortest(function->name);
		if (profile_image(profile, function->image)->kind == IMAGE_SCRIPT)
			origins->function_kinds[id] = KIND_SCRIPT;
		else if (origins->standings[id] == STANDING_RUNTIME)
			origins->function_kinds[id] = KIND_RUNTIME;
		else if (function_is_nameless_stretch(function))
			origins->function_kinds[id] = KIND_NAMELESS;
		else if (g_regex_match(wrappers, name, 0, NULL))
			origins->function_kinds[id] = KIND_SUSPECT;
	}
}

static void find_places(struct origins *origins)
{
	const struct profile *profile = origins->profile;
	bool has_lines = origins->purpose != ORIGINS_OF_TIME;
	table_init(&origins->places, sizeof(struct origin_frame), sizeof(struct origin_frame));
	origins->frame_places = g_new0(uint32_t, profile_count(profile, PROFILE_FRAMES));
	table_for_each(id, &profile->tables[PROFILE_FRAMES]) {
		const struct frame *frame = profile_frame(profile, id);
		const struct function *function = profile_function(profile, frame->function);
		struct origin_frame place = {
			.name = function->name,
			.image = profile_image(profile, function->image)->name,
			.file = profile_source(profile,
					       has_lines ? frame->source : function->source)
					->path,
			.line = has_lines ? frame->line : 0,
			.is_nameless = function_is_nameless_stretch(function),
		};
		origins->frame_places[id] = table_intern(&origins->places, &place);
	}
}

/* Stores the frames of a stack's own location, innermost first, and returns how many. */
static size_t frames_of(const struct profile *profile, uint32_t stack,
			uint32_t frames[PROFILE_MAX_INLINE_DEPTH])
{
	size_t count = 0;
	uint32_t frame = profile_location(profile, profile_stack(profile, stack)->location)->frame;
	for (; frame && count < PROFILE_MAX_INLINE_DEPTH;
	     frame = profile_frame(profile, frame)->caller)
		frames[count++] = frame;
	return count;
}

/* A name alone proves little: leak_malloc() may be the very function that the user looks for. */
static void confirm_wrappers(struct origins *origins)
{
	const struct profile *profile = origins->profile;
	g_autofree uint32_t *nearest_own = g_new0(uint32_t, profile_count(profile, PROFILE_STACKS));
	g_autofree uint32_t *served = g_new0(uint32_t, profile_count(profile, PROFILE_FUNCTIONS));
	uint32_t frames[PROFILE_MAX_INLINE_DEPTH];
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		uint32_t own = nearest_own[profile_stack(profile, id)->parent];
		for (size_t i = frames_of(profile, id, frames); i--;) {
			uint32_t function = profile_frame(profile, frames[i])->function;
			uint8_t *kind = &origins->function_kinds[function];
			if (*kind == KIND_PLAIN || *kind == KIND_NAMELESS)
				own = profile_frame(profile, frames[i])->function;
			else if (*kind == KIND_SUSPECT && !served[function])
				served[function] = own;
			else if (*kind == KIND_SUSPECT && served[function] != own)
				*kind = KIND_WRAPPER;
		}
		nearest_own[id] = own;
	}
}

static const struct origin_frame *place_of(const struct origins *origins, uint32_t id)
{
	return table_row(&origins->places, id);
}

/* Neither a caller without a name nor recursion through one place tells the reader anything. */
static void push_place(const struct origins *origins, struct chain *chain, uint32_t place)
{
	uint32_t caller = chain->places[0];
	if (caller != place && !(caller && place_of(origins, caller)->is_nameless))
		memmove(&chain->places[1], &chain->places[0],
			sizeof(chain->places) - sizeof(place));
	chain->places[0] = place;
	chain->via = 0;
}

/* What a stack has passed through. */
struct descent {
	bool in_wrapper;
	uint8_t rank; /* the highest of its frames */
};

/* Only a stack's frames of the highest rank are places: scripts, and else the user's own code. */
static uint8_t rank_of(const struct origins *origins, uint32_t function)
{
	const struct profile *profile = origins->profile;
	enum function_kind kind = origins->function_kinds[function];
	if (profile_image(profile, profile_function(profile, function)->image)->kind == IMAGE_CUT)
		return STANDING_LIBRARY;
	return kind == KIND_RUNTIME
		       ? 0
		       : origins->standings[function] + (kind == KIND_SCRIPT ? STANDING_OWN : 0);
}

static void descend(const struct origins *origins, struct descent *descent, struct chain *chain,
		    uint32_t frame)
{
	uint32_t function = profile_frame(origins->profile, frame)->function;
	enum function_kind kind = origins->function_kinds[function];
	uint8_t rank = rank_of(origins, function);
	bool ends_wrapper = kind == KIND_PLAIN || kind == KIND_SCRIPT;
	descent->in_wrapper = kind == KIND_WRAPPER || (descent->in_wrapper && !ends_wrapper);
	if (rank && rank >= descent->rank && !descent->in_wrapper) {
		if (rank > descent->rank)
			*chain = (struct chain){ 0 };
		descent->rank = rank;
		push_place(origins, chain, origins->frame_places[frame]);
	} else if (!chain->via &&
		   own_stacks_is_callee(profile_function(origins->profile, function))) {
		chain->via = origins->frame_places[frame];
	}
}

static void make_chains(struct origins *origins)
{
	const struct profile *profile = origins->profile;
	origins->chains = g_new0(struct chain, profile_count(profile, PROFILE_STACKS));
	g_autofree struct descent *descents =
		g_new0(struct descent, profile_count(profile, PROFILE_STACKS));
	uint32_t frames[PROFILE_MAX_INLINE_DEPTH];
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		origins->chains[id] = origins->chains[profile_stack(profile, id)->parent];
		descents[id] = descents[profile_stack(profile, id)->parent];
		for (size_t i = frames_of(profile, id, frames); i--;)
			descend(origins, &descents[id], &origins->chains[id], frames[i]);
	}
}

struct origins *origins_new(const struct profile *profile, enum origin_purpose purpose)
{
	struct origins *origins = g_new0(struct origins, 1);
	origins->profile = profile;
	origins->purpose = purpose;
	classify_functions(origins);
	find_places(origins);
	confirm_wrappers(origins);
	make_chains(origins);
	return origins;
}

void origins_free(struct origins *origins)
{
	table_deinit(&origins->places);
	g_free(origins->frame_places);
	g_free(origins->standings);
	g_free(origins->function_kinds);
	g_free(origins->chains);
	g_free(origins);
}

/* A stack with none of the program's own frames is known by its leaf. */
static struct chain chain_of(const struct origins *origins, uint32_t stack)
{
	const struct profile *profile = origins->profile;
	uint32_t leaf = profile_location(profile, profile_stack(profile, stack)->location)->frame;
	return origins->chains[stack].places[0]
		       ? origins->chains[stack]
		       : (struct chain){ .places = { origins->frame_places[leaf] } };
}

bool origins_is_plain(const struct origins *origins, uint32_t function)
{
	return origins->function_kinds[function] == KIND_PLAIN;
}

const char *origins_way(const struct origins *origins, uint32_t stack)
{
	struct chain chain = chain_of(origins, stack);
	return place_of(origins, chain.via ?: chain.places[0])->name ?: PROFILE_CUT_NAME;
}

GArray *stack_costs_list(const int64_t *costs, size_t stack_count)
{
	GArray *list = g_array_new(false, false, sizeof(struct stack_cost));
	for (uint32_t id = 0; id < stack_count; id++) {
		if (costs[id])
			g_array_append_vals(
				list, &(struct stack_cost){ .stack = id, .cost = costs[id] }, 1);
	}
	return list;
}

/* The stacks whose chains begin alike. */
struct bundle {
	struct chain key;
	/* not in the key */
	struct chain shared;
	int64_t cost;
	int64_t size;	  /* the cost, with stacks that shrank counted as if they grew */
	int64_t via_size; /* the part of that under shared.via */
};

/* The stacks of a bundle that call the same skipped function. */
struct way {
	const char *name;
	uint64_t bundle;
	/* not in the key */
	int64_t size;
};

static void keep_shared(struct chain *shared, const struct chain *other)
{
	bool differs = false;
	for (size_t i = 0; i < ORIGIN_MAX_DEPTH; i++) {
		differs |= shared->places[i] != other->places[i];
		shared->places[i] = differs ? 0 : shared->places[i];
	}
}

static void add_to_bundle(const struct origins *origins, struct table *bundles, struct table *ways,
			  const struct bundle *fresh, int64_t cost)
{
	uint32_t id = table_intern(bundles, fresh);
	struct bundle *bundle = table_row(bundles, id);
	keep_shared(&bundle->shared, &fresh->shared);
	cost_add(&bundle->cost, cost);
	cost_add(&bundle->size, cost_size(cost));
	struct way key = { .name = place_of(origins, fresh->shared.via)->name, .bundle = id };
	struct way *way = table_row(ways, table_intern(ways, &key));
	cost_add(&way->size, cost_size(cost));
	if (way->size > bundle->via_size) {
		bundle->via_size = way->size;
		bundle->shared.via = fresh->shared.via;
	}
}

static struct origin origin_of(const struct origins *origins, const struct bundle *bundle)
{
	double needed = origins->purpose == ORIGINS_OF_MEMORY ? 1 : MIN_VIA_SHARE;
	uint32_t via =
		(double)bundle->via_size >= needed * (double)bundle->size ? bundle->shared.via : 0;
	struct origin origin = { .via = place_of(origins, via)->name ?: "", .cost = bundle->cost };
	for (; origin.depth < ORIGIN_MAX_DEPTH && bundle->shared.places[origin.depth];
	     origin.depth++)
		origin.frames[origin.depth] =
			*place_of(origins, bundle->shared.places[origin.depth]);
	if (!origin.depth)
		origin.frames[origin.depth++] =
			(struct origin_frame){ .name = PROFILE_CUT_NAME, .image = "", .file = "" };
	return origin;
}

static GArray *top_at_depth(const struct origins *origins, const GArray *costs, size_t count,
			    size_t depth)
{
	SCOPED(table) bundles;
	table_init(&bundles, sizeof(struct bundle), sizeof(struct chain));
	SCOPED(table) ways;
	table_init(&ways, sizeof(struct way), offsetof(struct way, size));
	for (size_t i = 0; i < costs->len; i++) {
		const struct stack_cost *cost = &g_array_index(costs, struct stack_cost, i);
		struct bundle fresh = { .shared = chain_of(origins, cost->stack) };
		/* A frame without a name is no answer by itself. */
		bool needs_caller =
			depth == 1 && place_of(origins, fresh.shared.places[0])->is_nameless;
		memcpy(fresh.key.places, fresh.shared.places,
		       (depth + needs_caller) * sizeof(uint32_t));
		add_to_bundle(origins, &bundles, &ways, &fresh, cost->cost);
	}

	GArray *top = g_array_new(false, false, sizeof(struct origin));
	table_for_each(id, &bundles) {
		struct origin origin = origin_of(origins, table_row(&bundles, id));
		size_t rank = top->len;
		while (rank && cost_size(g_array_index(top, struct origin, rank - 1).cost) <
				       cost_size(origin.cost))
			rank--;
		if (origin.cost)
			g_array_insert_val(top, rank, origin);
		g_array_set_size(top, MIN(top->len, count));
	}
	return top;
}

static double cost_of_all(const GArray *top)
{
	double sum = 0;
	for (size_t i = 0; i < top->len; i++)
		sum += fabs((double)g_array_index(top, struct origin, i).cost);
	return sum;
}

GArray *origins_top(const struct origins *origins, const GArray *costs, size_t count)
{
	g_autoptr(GArray) shortest = top_at_depth(origins, costs, count, 1);
	for (size_t depth = ORIGIN_MAX_DEPTH; depth > 1; depth--) {
		g_autoptr(GArray) top = top_at_depth(origins, costs, count, depth);
		if (cost_of_all(top) >= MIN_KEPT_COST * cost_of_all(shortest))
			return g_steal_pointer(&top);
	}
	return g_steal_pointer(&shortest);
}
