/* What the cache holds for a debug file. */
#include "symbols/frame_spans.h"
#include "targets.h"

#define MAX_SEARCHES 256

static GArray *frames_new(void)
{
	return g_array_new(false, false, sizeof(struct source_frame));
}

static void add_inlined_call(struct frame_spans *spans, uint64_t start)
{
	static const struct source_frame call[] = {
		{ .function = "outer", .source = "a.c", .line = 7, .definition_line = 3 },
		{ .function = "f(int)",
		  .symbol = "_Z1fi",
		  .definition_source = "b.h",
		  .line = 300 },
	};
	g_autoptr(GArray) frames = frames_new();
	for (size_t i = 0; i < G_N_ELEMENTS(call); i++) {
		g_array_append_val(frames, call[i]);
		frame_spans_add(spans, start + 4 * i, start + 4 * (i + 1), frames);
	}
}

/* Returns whether any address has frames. */
static bool search(struct frame_spans *spans)
{
	g_autoptr(GArray) frames = frames_new();
	uint64_t address = 0;
	for (size_t i = 0; i < MAX_SEARCHES && address < UINT64_MAX; i++) {
		uint64_t end = frame_spans_find(spans, address, frames);
		g_assert_true(!end || end > address);
		address = end ?: address + 1;
	}
	for (size_t i = 0; i < frames->len; i++) {
		const struct source_frame *frame = &g_array_index(frames, struct source_frame, i);
		const char *texts[] = { frame->function, frame->symbol, frame->source,
					frame->definition_source };
		for (size_t j = 0; j < G_N_ELEMENTS(texts); j++)
			g_free(g_strdup(texts[j]));
	}
	return frames->len;
}

static bool run(GBytes *input)
{
	AUTO(frame_spans) spans = frame_spans_new(input);
	frame_spans_are_complete(spans);
	add_inlined_call(spans, 64);
	g_autoptr(GBytes) extended = frame_spans_encode(spans);
	AUTO(frame_spans) again = frame_spans_new(extended);
	search(again);
	return search(spans);
}

static void add_seeds(GPtrArray *seeds)
{
	AUTO(frame_spans) spans = frame_spans_new(NULL);
	add_inlined_call(spans, 0);
	add_inlined_call(spans, 16);
	g_ptr_array_add(seeds, frame_spans_encode(spans));
}

const struct fuzz_target fuzz_cache = { .name = "cache", .run = run, .add_seeds = add_seeds };
