/* The cache's form of frames, against a plain list of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "symbols/frame_spans.h"

#define ROUNDS 100
#define SPAN_COUNT 200
#define MAX_DEPTH 5

struct model {
	uint64_t starts[SPAN_COUNT + 1];
	GArray *frames[SPAN_COUNT];
	bool is_stored[SPAN_COUNT];
};

static const char *random_text(GRand *random)
{
	static const char *const texts[] = { NULL, "", "main", "a/b.c", "_Z1fi", "f(\xff)" };
	return texts[g_rand_int_range(random, 0, G_N_ELEMENTS(texts))];
}

static struct source_frame random_frame(GRand *random)
{
	struct source_frame frame = { .function = random_text(random) };
	frame.symbol = random_text(random);
	frame.source = random_text(random);
	frame.definition_source = random_text(random);
	frame.line = g_rand_int_range(random, 0, 3);
	frame.definition_line = g_rand_boolean(random) ? g_rand_int(random) : 0;
	return frame;
}

static GArray *frames_new(void)
{
	return g_array_new(false, false, sizeof(struct source_frame));
}

/* Each span shares some outer frames with the one before. */
static struct model random_model(GRand *random)
{
	struct model model = { .starts = { [SPAN_COUNT] = UINT64_MAX } };
	for (size_t i = 0; i < SPAN_COUNT; i++) {
		GArray *frames = model.frames[i] =
			i ? g_array_copy(model.frames[i - 1]) : frames_new();
		g_array_set_size(frames, g_rand_int_range(random, 0, (int)frames->len + 1));
		while (frames->len < MAX_DEPTH && g_rand_int_range(random, 0, 3)) {
			struct source_frame frame = random_frame(random);
			g_array_append_val(frames, frame);
		}
		if (i)
			model.starts[i] = model.starts[i - 1] +
					  (UINT64_C(1) << g_rand_int_range(random, 0, 40));
	}
	return model;
}

static void model_deinit(struct model *model)
{
	for (size_t i = 0; i < SPAN_COUNT; i++)
		g_array_unref(model->frames[i]);
}

static void add_run(struct frame_spans *spans, struct model *model, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		frame_spans_add(spans, model->starts[i], model->starts[i + 1], model->frames[i]);
		model->is_stored[i] = true;
	}
}

static void check_address(struct frame_spans *spans, const struct model *model, size_t span,
			  uint64_t address)
{
	g_autoptr(GArray) found = frames_new();
	bool is_stored = model->is_stored[span];
	assert_int_equal(frame_spans_find(spans, address, found),
			 is_stored ? model->starts[span + 1] : 0);
	assert_int_equal(found->len, is_stored ? model->frames[span]->len : 0);
	for (size_t i = 0; i < found->len; i++) {
		const struct source_frame *a = &g_array_index(found, struct source_frame, i);
		const struct source_frame *b =
			&g_array_index(model->frames[span], struct source_frame, i);
		assert_false(g_strcmp0(a->function, b->function) ||
			     g_strcmp0(a->symbol, b->symbol) || g_strcmp0(a->source, b->source) ||
			     g_strcmp0(a->definition_source, b->definition_source));
		assert_int_equal(a->line, b->line);
		assert_int_equal(a->definition_line, b->definition_line);
	}
}

static void check(GBytes *stored, const struct model *model)
{
	AUTO(frame_spans) spans = frame_spans_new(stored);
	bool is_complete = true;
	for (size_t i = 0; i < SPAN_COUNT; i++) {
		check_address(spans, model, i, model->starts[i]);
		check_address(spans, model, i, model->starts[i + 1] - 1);
		is_complete &= model->is_stored[i];
	}
	assert_int_equal(frame_spans_are_complete(spans), is_complete);
}

static void each_run_finds_what_earlier_ones_added(void **state)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		SCOPED(model) model = random_model(random);
		g_autoptr(GBytes) stored = NULL;
		for (int run = 0; run < 4; run++) {
			AUTO(frame_spans) spans = frame_spans_new(stored);
			assert_null(frame_spans_encode(spans));
			for (int part = 0; part < 3; part++) {
				int first = g_rand_int_range(random, 0, SPAN_COUNT);
				int end = first + g_rand_int_range(random, 1, 50);
				add_run(spans, &model, first, MIN(end, SPAN_COUNT));
			}
			if (run == 3) {
				frame_spans_start_over(spans);
				add_run(spans, &model, 0, SPAN_COUNT);
			}
			g_bytes_unref(stored);
			stored = frame_spans_encode(spans);
			check(stored, &model);
		}
	}
}

static void damage_never_leads_outside(void **state)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		SCOPED(model) model = random_model(random);
		AUTO(frame_spans) sound = frame_spans_new(NULL);
		add_run(sound, &model, 0, SPAN_COUNT);
		size_t size;
		uint8_t *bytes = g_bytes_unref_to_data(frame_spans_encode(sound), &size);
		for (int i = 0; i < 20; i++)
			bytes[g_rand_int_range(random, 0, (int)size)] = g_rand_int(random);
		g_autoptr(GBytes) damaged = g_bytes_new_take(bytes, size);
		AUTO(frame_spans) spans = frame_spans_new(damaged);
		g_autoptr(GArray) found = frames_new();
		for (size_t i = 0; i < SPAN_COUNT; i++) {
			uint64_t end = frame_spans_find(spans, model.starts[i], found);
			assert_true(!end || end > model.starts[i]);
		}
		for (size_t i = 0; i < found->len; i++) {
			const char *text = g_array_index(found, struct source_frame, i).function;
			assert_true(!text || (uintptr_t)text - (uintptr_t)bytes < size);
		}
		g_autoptr(GBytes) cut =
			g_bytes_new_from_bytes(damaged, 0, g_rand_int_range(random, 0, (int)size));
		AUTO(frame_spans) none = frame_spans_new(cut);
		assert_int_equal(frame_spans_find(none, 0, found), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_run_finds_what_earlier_ones_added),
		cmocka_unit_test(damage_never_leads_outside),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
