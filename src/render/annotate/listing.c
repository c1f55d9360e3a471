#include "render/annotate/listing.h"

#include "query/summary.h"
#include "text/units.h"

/* Together, the rows that are not hot have at most this share of a subject's cost. */
#define COLD_SHARE 0.02
/* Of the subject's total. Interrupts and the dynamic linker call a little from everywhere. */
#define MIN_CALL_SHARE 0.01

struct listing *listing_new(const struct lister *lister, size_t subject)
{
	struct listing *listing = g_new0(struct listing, 1);
	listing->lister = lister;
	listing->subject = annotation_subject(lister->annotation, subject);
	listing->rows = g_array_new(false, false, sizeof(struct listing_row));
	listing->strings = g_string_chunk_new(4096);
	listing->has_instructions = lister->assembly && !listing->subject->is_script;
	if (lister->assembly && !listing->has_instructions)
		listing_add_note(
			listing,
			"No assembly: it is Python code. --native shows the interpreter's functions.");
	if (listing->has_instructions)
		listing_add_assembly(listing, lister->assembly->pieces->pdata[subject]);
	else
		listing_add_source(listing);
	return listing;
}

void listing_free(struct listing *listing)
{
	g_string_chunk_free(listing->strings);
	g_array_unref(listing->rows);
	g_free(listing);
}

const char *listing_text(struct listing *listing, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return g_string_chunk_insert(listing->strings, text);
}

void listing_add(struct listing *listing, struct listing_row row)
{
	g_array_append_val(listing->rows, row);
}

void listing_add_note(struct listing *listing, const char *text)
{
	listing_add(listing, (struct listing_row){ LISTING_NOTE,
						   .text = listing_text(listing, "%s", text) });
}

void listing_add_calls(struct listing *listing, const struct place_cost *cost)
{
	const struct lister *lister = listing->lister;
	const char *loop_marks =
		g_array_index(listing->rows, struct listing_row, listing->rows->len - 1).loop_marks;
	for (size_t i = 0; i < cost->call_count; i++) {
		const struct place_call *call = &cost->calls[i];
		struct listing_row row = {
			LISTING_CALL,
			{ .total = call->cost, .is_bound = call->is_bound },
			groups_get(lister->annotation->functions, call->callee)->name,
			.loop_marks = loop_marks,
			.call = call,
		};
		if (lister->extent != EXTENT_HOT ||
		    share_reaches(call->cost, listing->subject->total, MIN_CALL_SHARE))
			listing_add(listing, row);
	}
}

void listing_add_fold(struct listing *listing, size_t count, const char *noun, int64_t self)
{
	const char *text = listing_text(listing, "%s %s%s", units_count((int64_t)count).text, noun,
					count == 1 ? "" : "s");
	if (count)
		listing_add(listing,
			    (struct listing_row){ LISTING_FOLD, { .self = self }, .text = text });
}

struct source_file *listing_open_source(struct listing *listing, const char *path, uint32_t image,
					uint32_t line)
{
	const struct lister *lister = listing->lister;
	const struct image *row = profile_image(lister->annotation->query->profile, image);
	const char *name = row->kind == IMAGE_SCRIPT ? "" : row->name;
	struct source_file *file = sources_get(lister->sources, path);
	g_autofree char *binary = *name ? g_strdup_printf("the %s that was profiled", name) : NULL;
	if (file->path)
		sources_check(lister->sources, file, binary ?: "the profile",
			      binaries_built_ns(lister->binaries, image), line);
	return file;
}

const char *listing_cost_text(const struct lister *lister, int64_t cost, char text[static 32])
{
	const struct query *query = lister->annotation->query;
	struct number_text number =
		lister->whole
			? units_share(share_of(cost, lister->whole))
			: units_value(cost, profile_metric(query->profile, query->metric)->unit);
	g_strlcpy(text, number.text, sizeof(number.text));
	return text;
}

static uint64_t cost_of_calls(const struct place_cost *cost)
{
	int64_t calls = cost->total;
	cost_subtract(&calls, cost->self);
	return cost_size(calls);
}

static int compare_sizes(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

static uint64_t least_hot(uint64_t *sizes, size_t count, int64_t whole)
{
	if (count)
		qsort(sizes, count, sizeof(*sizes), compare_sizes);
	double cold = 0;
	for (size_t i = 0; i < count; i++) {
		cold += (double)sizes[i];
		if (cold > COLD_SHARE * (double)cost_size(whole))
			return sizes[i];
	}
	return UINT64_MAX;
}

struct heat listing_heat(const struct listing *listing, const GPtrArray *costs)
{
	if (listing->lister->extent != EXTENT_HOT)
		return (struct heat){ 0 };
	g_autofree uint64_t *own = g_new(uint64_t, costs->len);
	g_autofree uint64_t *calls = g_new(uint64_t, costs->len);
	for (size_t i = 0; i < costs->len; i++) {
		const struct place_cost *cost = costs->pdata[i];
		own[i] = cost_size(cost->self);
		calls[i] = cost_of_calls(cost);
	}
	return (struct heat){ least_hot(own, costs->len, listing->subject->self),
			      least_hot(calls, costs->len, listing->subject->total) };
}

bool listing_is_hot(const struct heat *heat, const struct place_cost *cost)
{
	return (uint64_t)cost_size(cost->self) >= heat->self || cost_of_calls(cost) >= heat->calls;
}
