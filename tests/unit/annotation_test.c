/* Costs of places, listings and loops of machine code, on random input, against brute force. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "random_profile.h"
#include "render/annotate/listing.h"

#define PLACES 4
#define MAX_INSTRUCTIONS 24

static bool lies_in(const GArray *links, uint32_t location, uint32_t place)
{
	for (size_t i = 0; i < links->len; i++) {
		const struct place_link *link = &g_array_index(links, struct place_link, i);
		if (link->location == location && link->place == place)
			return true;
	}
	return false;
}

static void check_place(const struct random_profile *made, const GArray *links, uint32_t place,
			enum metric_rule rule, const struct place_cost *found)
{
	int64_t self = 0;
	int64_t total = 0;
	for (size_t i = 0; i < made->samples->len; i++) {
		const struct plain_sample *sample =
			&g_array_index(made->samples, struct plain_sample, i);
		const struct stack *stack = profile_stack(made->profile, sample->sample.stack);
		if (lies_in(links, stack->location, place))
			self = metric_combine(rule, self, sample->values[rule]);
		while (stack->parent && !lies_in(links, stack->location, place))
			stack = profile_stack(made->profile, stack->parent);
		if (lies_in(links, stack->location, place))
			total = metric_combine(rule, total, sample->values[rule]);
	}
	assert_int_equal(found->self, self);
	assert_int_equal(found->total, total);
}

static void a_stack_counts_once_for_each_place(void **state)
{
	for (uint32_t seed = 0; seed < 400; seed++) {
		SCOPED(random_profile) made;
		random_profile_init(&made, seed);
		random_profile_grow(&made, 60);
		enum metric_rule rule = seed % RANDOM_METRICS;
		AUTO(query)
		query = query_new(made.profile, profile_metric(made.profile, rule + 1)->name, NULL,
				  NULL);
		AUTO(groups) functions = groups_new(made.profile, BY_FUNCTION);
		g_autoptr(GArray) links = g_array_new(false, false, sizeof(struct place_link));
		table_for_each(id, &made.profile->tables[PROFILE_LOCATIONS]) {
			struct place_link link = { id, random_below(&made, PLACES + 1),
						   groups_outermost(functions, id), 0 };
			if (link.place < PLACES)
				g_array_append_val(links, link);
		}
		struct places *places = places_new(query, functions);
		AUTO(place_costs) costs = places_measure(places, links, PLACES);
		places_free(places);
		for (uint32_t place = 0; place < PLACES; place++)
			check_place(&made, links, place, rule, &costs->of[place]);
	}
}

static void check_listings(const struct lister *lister)
{
	enum metric_rule rule = query_rule(lister->annotation->query);
	for (size_t i = 0; i < lister->annotation->subjects->len; i++) {
		AUTO(listing) listing = listing_new(lister, i);
		int64_t self = 0;
		bool has_rows = false;
		for (size_t j = 0; j < listing->rows->len; j++) {
			const struct listing_row *row =
				&g_array_index(listing->rows, struct listing_row, j);
			self = metric_combine(rule, self, row->cost.self);
			has_rows |= row->kind != LISTING_NOTE;
		}
		if (has_rows)
			assert_int_equal(self, listing->subject->self);

		g_autofree char *text = NULL;
		size_t size;
		FILE *out = open_memstream(&text, &size);
		listing_print(listing, NULL,
			      &(struct terminal){ .out = out, .width = 40, .colour = true });
		fclose(out);
		assert_true(g_utf8_validate(text, (gssize)size, NULL));
		json_decref(listing_json(listing));
	}
}

/* Gives half of the locations some code of random bytes around them. */
static void add_random_code(struct random_profile *made)
{
	table_for_each(id, &made->profile->tables[PROFILE_LOCATIONS]) {
		const struct location *location = profile_location(made->profile, id);
		uint8_t bytes[200];
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = random_below(made, 4) ? random_below(made, 256) : 0x75;
		struct code code = {
			.address = location->address - random_below(made, sizeof(bytes)),
			.image = location->image,
			.bytes = profile_keep_bytes(made->profile,
						    g_bytes_new(bytes, sizeof(bytes))),
		};
		if (id % 2)
			profile_add_code(made->profile, code);
	}
}

static void rows_and_folds_add_up_to_their_subject(void **state)
{
	for (uint32_t seed = 0; seed < 720; seed++) {
		SCOPED(random_profile) made;
		random_profile_init(&made, seed);
		random_profile_grow(&made, 60);
		add_random_code(&made);
		if (seed % 5 == 0)
			((struct run *)profile_change(made.profile, PROFILE_RUNS, 1))->flags |=
				RUN_ARCS_ONLY;
		const char *metric = profile_metric(made.profile, seed % RANDOM_METRICS + 1)->name;
		AUTO(query) query = query_new(made.profile, metric, NULL, NULL);
		annotation_prepare(query);
		struct annotation_request request = { .kind = seed % 3 };
		AUTO(annotation) annotation = annotation_new(query, &request, NULL);
		const struct debug_search debug = { 0 };
		const struct source_search search = { 0 };
		AUTO(binaries) binaries = binaries_new(made.profile, &debug, 0);
		AUTO(assembly)
		assembly = request.kind == SUBJECT_CODE ? assembly_new(annotation, binaries) : NULL;
		AUTO(sources) sources = sources_new(&search, made.profile->warnings);
		g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL);
		check_listings(&(struct lister){ annotation, assembly, binaries, sources, explained,
						 .extent = seed / 3 % 3, .syntax = seed / 9 % 2,
						 .context = seed % 7 });
	}
}

/* Instructions of two bytes each. Fills in which can follow which, however many steps later. */
static GArray *random_code(GRand *random, size_t count, bool reaches[][MAX_INSTRUCTIONS])
{
	static const uint8_t codes[][2] = { { 0x31, 0xc0 }, { 0x31, 0xc0 }, { 0x75 },
					    { 0x75 },	    { 0xeb },	    { 0x0f, 0x0b } };
	uint8_t bytes[MAX_INSTRUCTIONS][2];
	for (size_t i = 0; i < count; i++) {
		memcpy(bytes[i], codes[g_rand_int(random) % G_N_ELEMENTS(codes)], 2);
		size_t target = g_rand_int(random) % (count + 1);
		bool jumps = !bytes[i][1];
		if (jumps)
			bytes[i][1] = 2 * (target - i - 1);
		if (jumps && target < count)
			reaches[i][target] = true;
		if (i + 1 < count && (bytes[i][0] == 0x31 || bytes[i][0] == 0x75))
			reaches[i][i + 1] = true;
	}
	for (size_t via = 0; via < count; via++) {
		for (size_t pair = 0; pair < count * count; pair++)
			reaches[pair / count][pair % count] |=
				reaches[pair / count][via] && reaches[via][pair % count];
	}
	g_autoptr(GBytes) code = g_bytes_new(bytes, 2 * count);
	return disassembly_decode(EM_X86_64, code, 0x1000);
}

static uint32_t outermost_loop(const GArray *loops, const GArray *instructions, uint32_t index)
{
	uint32_t outermost = 0;
	for (uint32_t id = g_array_index(instructions, struct instruction, index).loop; id;) {
		const struct loop *loop = &g_array_index(loops, struct loop, id);
		assert_in_range(index, loop->first, loop->last);
		assert_in_range(loop->depth, 1, LOOPS_MAX_DEPTH);
		assert_int_equal(loop->depth,
				 g_array_index(loops, struct loop, loop->parent).depth + 1);
		outermost = id;
		id = loop->parent;
	}
	return outermost;
}

static void instructions_share_a_loop_if_they_reach_each_other(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (size_t round = 0; round < 5000; round++) {
		size_t count = round % (MAX_INSTRUCTIONS + 1);
		bool reaches[MAX_INSTRUCTIONS][MAX_INSTRUCTIONS] = { 0 };
		g_autoptr(GArray) instructions = random_code(random, count, reaches);
		assert_int_equal(instructions->len, count);
		g_autoptr(GArray) loops = loops_find(instructions);
		for (size_t pair = 0; pair < count * count; pair++) {
			size_t a = pair / count;
			size_t b = pair % count;
			uint32_t loop = outermost_loop(loops, instructions, a);
			assert_int_equal(loop && loop == outermost_loop(loops, instructions, b),
					 reaches[a][b] && reaches[b][a]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_counts_once_for_each_place),
		cmocka_unit_test(rows_and_folds_add_up_to_their_subject),
		cmocka_unit_test(instructions_share_a_loop_if_they_reach_each_other),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
