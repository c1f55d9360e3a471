#include "formats/repeated_runs.h"

#include <string.h>

#include "profile/merge.h"
#include "profile/run_sums.h"
#include "profile/series_files.h"

/* How much a file that is being recorded may grow between two readings. */
#define MAX_GROWTH (2 * G_TIME_SPAN_SECOND)
#define MAX_WARNINGS 8

/* A run as one file has it. */
struct copy {
	char *id;
	char *file;
	uint32_t row;  /* of the profile that holds it now; joined files share one */
	int64_t start; /* microseconds since the epoch */
	int64_t duration;
	bool is_of_daemon;
	bool is_narrowed;
	bool is_cut;
	bool has_cut_file; /* which made the profile incomplete or live */
	bool has_sums;
	bool shares_sums; /* with the files that it was joined to */
	struct run_sums sums;
};

struct run_list {
	GPtrArray *copies;
	GHashTable *ids; /* the set of theirs */
	size_t warning_count;
};

enum choice {
	KEEP_EITHER,
	KEEP_EARLIER,
	KEEP_LATER,
	KEEP_BOTH,
	CANNOT_CHOOSE,
};

static void free_copy(void *pointer)
{
	struct copy *copy = pointer;
	g_free(copy->id);
	g_free(copy->file);
	g_free(copy);
}

static struct copy *copy_at(const struct run_list *list, size_t index)
{
	return list->copies->pdata[index];
}

static void add_copy(struct run_list *list, struct copy *copy)
{
	g_ptr_array_add(list->copies, copy);
	if (*copy->id)
		g_hash_table_add(list->ids, g_strdup(copy->id));
}

/* `run` has what all files of that run have in common. */
static void add_files(struct run_list *list, const struct profile *profile, const struct copy *run)
{
	const struct run *row = profile_run(profile, run->row);
	g_autoptr(GArray) files = series_files_list(profile, run->row);
	struct series_file only = { .start_ns = row->start_ns,
				    .duration = row->duration,
				    .flags = row->flags };
	for (size_t i = 0; i < (files ? files->len : 1); i++) {
		const struct series_file *file = files ? series_files_at(files, i) : &only;
		struct copy *copy = g_memdup2(run, sizeof(*run));
		copy->id = g_strdup(files ? file->id : row->id);
		copy->file = g_strdup(run->file);
		copy->start = file->start_ns / 1000;
		copy->duration = CLAMP(file->duration, 0, INT64_MAX / 4);
		copy->is_of_daemon = files;
		copy->is_cut |= !(file->flags & RUN_FINISHED);
		add_copy(list, copy);
	}
}

struct run_list *run_list_new(const struct profile *profile, const char *name)
{
	struct run_list *list = g_new0(struct run_list, 1);
	list->copies = g_ptr_array_new_with_free_func(free_copy);
	list->ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	/* By run. A gap without one is in entry 0, and bears on all. */
	g_autofree uint32_t *gap_kinds = g_new0(uint32_t, profile_count(profile, PROFILE_RUNS));
	table_for_each(id, &profile->tables[PROFILE_GAPS])
		gap_kinds[profile_gap(profile, id)->run] |= 1u << profile_gap(profile, id)->kind;
	table_for_each(row, &profile->tables[PROFILE_RUNS]) {
		uint32_t kinds = gap_kinds[0] | gap_kinds[row];
		struct copy run = {
			.file = (char *)name,
			.row = row,
			.is_narrowed = kinds & 1u << GAP_FILTERED,
			.is_cut = profile->incomplete || profile->is_live ||
				  kinds & 1u << GAP_FILE_CUT,
			.has_cut_file = profile->incomplete || profile->is_live,
		};
		add_files(list, profile, &run);
	}
	return list;
}

void run_list_free(struct run_list *list)
{
	g_ptr_array_unref(list->copies);
	g_hash_table_unref(list->ids);
	g_free(list);
}

void run_list_append(struct run_list *list, struct run_list *added, uint32_t first_row)
{
	size_t count;
	g_autofree struct copy **copies = (struct copy **)g_ptr_array_steal(added->copies, &count);
	for (size_t i = 0; i < count; i++) {
		copies[i]->row += first_row - 1;
		add_copy(list, copies[i]);
	}
	list->warning_count += added->warning_count;
}

/* One of the two inputs, while it is compared with the other. */
struct side {
	struct listed_profile *input;
	uint32_t *sizes;       /* by row: how many files were joined in it */
	bool *is_left_out;     /* by row */
	bool *may_be_left_out; /* those, and the rows that are the same in both */
};

static void side_deinit(struct side *side)
{
	g_free(side->sizes);
	g_free(side->is_left_out);
	g_free(side->may_be_left_out);
}

static struct side side_start(struct listed_profile *input)
{
	uint32_t count = profile_count(input->profile, PROFILE_RUNS);
	struct side side = { .input = input,
			     .sizes = g_new0(uint32_t, count),
			     .is_left_out = g_new0(bool, count),
			     .may_be_left_out = g_new0(bool, count) };
	for (size_t i = 0; i < input->runs->copies->len; i++)
		side.sizes[copy_at(input->runs, i)->row]++;
	return side;
}

/* It reads all samples, so it waits until it is needed, and then serves every run. */
static void need_sums(const struct side *side, const struct copy *wanted)
{
	if (wanted->has_sums)
		return;
	struct run_list *list = side->input->runs;
	g_autofree struct run_sums *sums = run_sums_compute(side->input->profile);
	for (size_t i = 0; i < list->copies->len; i++) {
		struct copy *copy = copy_at(list, i);
		if (!copy->has_sums) {
			copy->shares_sums = side->sizes[copy->row] > 1;
			copy->sums = sums[copy->row];
			copy->has_sums = true;
		}
	}
}

static bool holds_all_of(const struct copy *whole, const struct copy *part)
{
	return !whole->is_narrowed && !whole->is_cut && whole->duration >= part->duration;
}

static enum choice choose_among_parts(const struct copy *earlier, const struct copy *later)
{
	const struct run_sums *a = &earlier->sums, *b = &later->sums;
	if (holds_all_of(earlier, later))
		return KEEP_EARLIER;
	if (holds_all_of(later, earlier))
		return KEEP_LATER;
	if (!a->is_known || !b->is_known)
		return CANNOT_CHOOSE;
	if (a->totals == b->totals && a->details == b->details)
		return KEEP_EITHER;
	return run_sums_are_apart(a, b) ? KEEP_BOTH : CANNOT_CHOOSE;
}

static enum choice choose_copy(const struct copy *earlier, const struct copy *later)
{
	const struct run_sums *a = &earlier->sums, *b = &later->sums;
	/* What comes from a store has the store's name for an id, whatever was asked for. */
	if (!g_uuid_string_is_valid(earlier->id))
		return a->is_known && earlier->start == later->start && a->totals == b->totals &&
				       a->details == b->details
			       ? KEEP_EITHER
			       : KEEP_BOTH;
	if (earlier->is_narrowed || later->is_narrowed)
		return choose_among_parts(earlier, later);
	/* Earlier releases did not note that an export was narrowed. */
	if (a->sample_count && b->sample_count && run_sums_are_apart(a, b))
		return KEEP_BOTH;
	if (earlier->duration != later->duration)
		return earlier->duration > later->duration ? KEEP_EARLIER : KEEP_LATER;
	if (earlier->is_cut != later->is_cut)
		return later->is_cut ? KEEP_EARLIER : KEEP_LATER;
	bool can_compare =
		a->is_known && b->is_known && !earlier->shares_sums && !later->shares_sums;
	if (!can_compare || a->totals == b->totals)
		return KEEP_EITHER;
	if (earlier->is_cut)
		return a->sample_count >= b->sample_count ? KEEP_EARLIER : KEEP_LATER;
	return CANNOT_CHOOSE;
}

static enum choice agree(enum choice a, enum choice b)
{
	return a == KEEP_EITHER ? b : b == KEEP_EITHER || a == b ? a : CANNOT_CHOOSE;
}

static bool has_only_grown(const struct copy *a, const struct copy *b)
{
	return a->is_of_daemon && a->start == b->start && !a->is_narrowed && !b->is_narrowed &&
	       (a->is_cut || b->is_cut) && ABS(a->duration - b->duration) < MAX_GROWTH;
}

/* Two rows, one of each side, that have files in common. */
struct overlap {
	uint32_t rows[2];
	/* not in the key */
	const struct copy *first[2];
	uint32_t count;
	enum choice choice;
};

static void add_pair(struct table *overlaps, const struct side sides[2], const struct copy *earlier,
		     const struct copy *later)
{
	need_sums(&sides[0], earlier);
	need_sums(&sides[1], later);
	struct overlap key = { .rows = { earlier->row, later->row }, .first = { earlier, later } };
	struct overlap *overlap = table_row(overlaps, table_intern(overlaps, &key));
	bool is_joined = sides[0].sizes[earlier->row] > 1 || sides[1].sizes[later->row] > 1;
	overlap->count++;
	if (!is_joined || !has_only_grown(earlier, later))
		overlap->choice = agree(overlap->choice, choose_copy(earlier, later));
}

static void find_overlaps(struct table *overlaps, const struct side sides[2])
{
	const struct run_list *earlier = sides[0].input->runs, *later = sides[1].input->runs;
	for (size_t j = 0; j < later->copies->len; j++) {
		const struct copy *copy = copy_at(later, j);
		for (size_t i = 0; *copy->id && i < earlier->copies->len; i++) {
			if (g_str_equal(copy_at(earlier, i)->id, copy->id))
				add_pair(overlaps, sides, copy_at(earlier, i), copy);
		}
	}
	/* A row that has files of its own must stay. */
	table_for_each(id, overlaps) {
		struct overlap *overlap = table_row(overlaps, id);
		for (size_t i = 0; i < 2 && overlap->choice != KEEP_BOTH; i++) {
			if (overlap->count < sides[i].sizes[overlap->rows[i]])
				overlap->choice =
					agree(overlap->choice, i ? KEEP_LATER : KEEP_EARLIER);
		}
	}
}

static bool leaves_out_all(const struct side *side, const bool *rows)
{
	table_for_each(row, &side->input->profile->tables[PROFILE_RUNS]) {
		if (!rows[row])
			return false;
	}
	return true;
}

/* Samples without a thread cannot be taken out from among others. */
static bool can_leave_out(const struct side *side, const bool *rows)
{
	const struct profile *profile = side->input->profile;
	g_autofree bool *has_process = g_new0(bool, profile_count(profile, PROFILE_RUNS));
	table_for_each(id, &profile->tables[PROFILE_PROCESSES])
		has_process[profile_process(profile, id)->run] = true;
	table_for_each(row, &profile->tables[PROFILE_RUNS]) {
		if (rows[row] && !has_process[row])
			return leaves_out_all(side, rows);
	}
	return true;
}

/* Returns whether a copy that made the profile incomplete is gone, and no such one is left. */
static bool remove_copies(struct run_list *list, const bool *rows, uint32_t row_count)
{
	g_autofree uint32_t *new_rows = g_new0(uint32_t, row_count);
	for (uint32_t row = 1; row < row_count; row++)
		new_rows[row] = new_rows[row - 1] + !rows[row];
	bool has_removed_cut = false, has_kept_cut = false;
	for (size_t i = list->copies->len; i--;) {
		struct copy *copy = copy_at(list, i);
		bool is_removed = rows[copy->row];
		*(is_removed ? &has_removed_cut : &has_kept_cut) |= copy->has_cut_file;
		copy->row = new_rows[copy->row];
		if (is_removed)
			g_ptr_array_remove_index(list->copies, i);
	}
	return has_removed_cut && !has_kept_cut;
}

static void leave_out(const struct side *side, const bool *rows)
{
	struct listed_profile *input = side->input;
	uint32_t row_count = profile_count(input->profile, PROFILE_RUNS);
	if (!memchr(rows, true, row_count))
		return;
	bool is_empty = leaves_out_all(side, rows);
	AUTO(profile) old = g_steal_pointer(&input->profile);
	bool is_mended = remove_copies(input->runs, rows, row_count);
	if (is_empty)
		return;
	input->profile = profile_without_runs(old, rows);
	input->profile->incomplete &= !is_mended;
	input->profile->is_live &= !is_mended;
}

static char *describe(const struct overlap *overlap)
{
	const char *earlier = overlap->first[0]->file, *later = overlap->first[1]->file;
	if (g_str_equal(earlier, later))
		return g_strdup_printf("%s is named twice, and counts once", earlier);
	if (overlap->choice == KEEP_EITHER)
		return g_strdup_printf("%s and %s hold the same run, which counts once", earlier,
				       later);
	return g_strdup_printf("%s and %s hold the same run, which counts once, as %s has it",
			       earlier, later, overlap->choice == KEEP_EARLIER ? earlier : later);
}

static bool refuse(const struct copy *earlier, const struct copy *later, GError **error)
{
	return error_set(
		error, 0,
		"cannot merge %s and %s: they overlap, and the part that would count twice cannot be taken out; name only one of them, or the files that they were made from",
		earlier->file, later->file);
}

static bool shares_any(const struct run_list *earlier, const struct run_list *later)
{
	for (size_t i = 0; i < later->copies->len; i++) {
		if (g_hash_table_contains(earlier->ids, copy_at(later, i)->id))
			return true;
	}
	return false;
}

static void warn(struct listed_profile *input, const GPtrArray *warnings)
{
	for (size_t i = 0; i < warnings->len && input->runs->warning_count <= MAX_WARNINGS; i++) {
		if (g_ptr_array_find_with_equal_func(input->profile->warnings, warnings->pdata[i],
						     g_str_equal, NULL))
			continue;
		profile_warn(input->profile, "%s",
			     input->runs->warning_count++ < MAX_WARNINGS
				     ? (const char *)warnings->pdata[i]
				     : "further runs are repeated too, and count once");
	}
}

static bool settle(struct side sides[2], GError **error)
{
	SCOPED(table) overlaps;
	table_init(&overlaps, sizeof(struct overlap), offsetof(struct overlap, first));
	find_overlaps(&overlaps, sides);
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	table_for_each(id, &overlaps) {
		const struct overlap *overlap = table_row(&overlaps, id);
		if (overlap->choice == CANNOT_CHOOSE)
			return refuse(overlap->first[0], overlap->first[1], error);
		if (overlap->choice == KEEP_BOTH)
			continue;
		g_ptr_array_add(warnings, describe(overlap));
		for (size_t i = 0; i < 2; i++) {
			bool loses = overlap->choice == (i ? KEEP_EARLIER : KEEP_LATER);
			sides[i].is_left_out[overlap->rows[i]] |= loses;
			sides[i].may_be_left_out[overlap->rows[i]] |=
				loses || overlap->choice == KEEP_EITHER;
		}
	}
	/* Runs that are the same in both are taken out of the later input, if they can be. */
	for (size_t i = 2; i--;) {
		const struct side *yielding = &sides[i], *other = &sides[!i];
		if (!can_leave_out(yielding, yielding->may_be_left_out) ||
		    !can_leave_out(other, other->is_left_out))
			continue;
		leave_out(yielding, yielding->may_be_left_out);
		leave_out(other, other->is_left_out);
		warn(sides[!sides[0].input->profile].input, warnings);
		return true;
	}
	const struct overlap *first = table_row(&overlaps, 1);
	return refuse(first->first[0], first->first[1], error);
}

bool repeated_runs_remove(struct listed_profile *earlier, struct listed_profile *later,
			  GError **error)
{
	if (!shares_any(earlier->runs, later->runs))
		return true;
	struct side sides[2] = { side_start(earlier), side_start(later) };
	bool is_settled = settle(sides, error);
	side_deinit(&sides[0]);
	side_deinit(&sides[1]);
	return is_settled;
}
