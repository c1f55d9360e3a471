/* Queries on random profiles, against answers worked out sample by sample from text. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "profile/merge.h"
#include "query/diff/verdict.h"
#include "query/regroup.h"
#include "query/scan.h"
#include "random_profile.h"

#define SEEDS 300
#define SAMPLES 40

/* A random profile, and a random question about it. */
struct trial {
	struct random_profile made;
	enum metric_rule rule;
	enum grouping by;
	uint32_t pid; /* this and the rest are 0 or NULL if they do not filter */
	uint32_t cpu;
	char *image[2];
	char *focus[2];
	char *exclude[2];
	int64_t since;
	uint32_t until_mark;
	struct query *query;
};

static bool now_and_then(struct trial *trial)
{
	return random_below(&trial->made, 4) == 0;
}

static GArray *range_of(bool given, uint32_t number)
{
	struct number_range range = { number, number };
	return given ? g_array_append_val(g_array_new(false, false, sizeof(range)), range) : NULL;
}

static struct query *ask(const struct trial *trial, struct profile *profile)
{
	g_autoptr(GArray) pids = range_of(trial->pid, trial->pid);
	g_autoptr(GArray) cpus = range_of(trial->cpu, trial->cpu - 1);
	g_autofree char *mark = g_strdup_printf("%u", trial->until_mark);
	struct filter filter = {
		.pids = pids,
		.cpus = cpus,
		.images = *trial->image ? (char **)trial->image : NULL,
		.focus = *trial->focus ? (char **)trial->focus : NULL,
		.exclude = *trial->exclude ? (char **)trial->exclude : NULL,
		.since = { trial->since ? "a time" : NULL, true, false, trial->since },
		.until = { .text = trial->until_mark ? mark : NULL },
	};
	return query_new(profile, profile_metric(profile, 1 + trial->rule)->name, &filter, NULL);
}

static void trial_init(struct trial *trial, uint32_t seed)
{
	static const enum grouping groupings[] = { BY_FUNCTION, BY_IMAGE, BY_LINE };
	*trial = (struct trial){ .rule = seed % RANDOM_METRICS, .by = groupings[seed % 3] };
	random_profile_init(&trial->made, seed);
	random_profile_grow(&trial->made, SAMPLES);
	trial->pid = now_and_then(trial) ? 2 : 0;
	trial->cpu = now_and_then(trial) ? 2 : 0;
	*trial->image = now_and_then(trial) ? "app" : NULL;
	*trial->focus = now_and_then(trial) ? "parse" : NULL;
	*trial->exclude = now_and_then(trial) ? "hash" : NULL;
	trial->until_mark = now_and_then(trial);
	trial->since = now_and_then(trial) ? profile_mark(trial->made.profile, 1)->time / 2 : 0;
	trial->query = ask(trial, trial->made.profile);
}

static void trial_deinit(struct trial *trial)
{
	query_free(trial->query);
	random_profile_deinit(&trial->made);
}

static char *label(enum grouping by, const char *function, const char *image, const char *file,
		   uint32_t line)
{
	if (g_str_equal(function, PROFILE_CUT_NAME))
		return g_strdup(function);
	if (by == BY_IMAGE)
		return g_strdup(image);
	if (by == BY_LINE && *file)
		return g_strdup_printf("%s %s:%u", image, file, line);
	return g_strdup_printf("%s %s%s %s", image, function, by == BY_LINE ? ":?" : "", file);
}

static char *label_of_group(const struct rows *rows, uint32_t id)
{
	const struct group *group = groups_get(rows->groups, id);
	bool by_line = rows->groups->by == BY_LINE;
	return label(rows->groups->by, by_line && !group->cut ? group->within : group->name,
		     group->image, group->file, group->line);
}

/* The labels of a stack's frames, root first. */
static GPtrArray *labels_of_stack(const struct profile *profile, uint32_t stack, enum grouping by)
{
	GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
	for (; stack; stack = profile_stack(profile, stack)->parent) {
		uint32_t id =
			profile_location(profile, profile_stack(profile, stack)->location)->frame;
		for (; id; id = profile_frame(profile, id)->caller) {
			const struct frame *frame = profile_frame(profile, id);
			const struct function *function =
				profile_function(profile, frame->function);
			char *text = label(
				by, function->name, profile_image(profile, function->image)->name,
				profile_source(profile, frame->source)->path, frame->line);
			if (by == BY_IMAGE && labels->len && g_str_equal(labels->pdata[0], text))
				g_free(text);
			else
				g_ptr_array_insert(labels, 0, text);
		}
	}
	return labels;
}

static bool any_holds(const GPtrArray *labels, const char *word)
{
	for (size_t i = 0; i < labels->len; i++) {
		if (strstr(labels->pdata[i], word))
			return true;
	}
	return false;
}

static bool passes(const struct trial *trial, const struct sample *sample)
{
	const struct profile *profile = trial->made.profile;
	g_autoptr(GPtrArray) labels = labels_of_stack(profile, sample->stack, BY_FUNCTION);
	uint32_t pid =
		profile_process(profile, profile_thread(profile, sample->thread)->process)->pid;
	bool in_time = sample->time >= trial->since &&
		       (!trial->until_mark || sample->time <= profile_mark(profile, 1)->time);
	return (in_time || trial->rule == METRIC_PEAK) && (!trial->pid || pid == trial->pid) &&
	       (!trial->cpu || sample->cpu == trial->cpu) &&
	       (!*trial->image ||
		g_str_has_prefix(labels->pdata[labels->len - 1], *trial->image)) &&
	       (!*trial->focus || any_holds(labels, *trial->focus)) &&
	       (!*trial->exclude || !any_holds(labels, *trial->exclude));
}

/* Answers are tables from text, such as "self of app main", to a cost. */
static GHashTable *answers_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static int64_t answer_to(GHashTable *answers, const char *question)
{
	return (intptr_t)g_hash_table_lookup(answers, question);
}

static void add_answer(GHashTable *answers, enum metric_rule rule, const char *kind,
		       const char *subject, int64_t value)
{
	char *question = g_strconcat(kind, " of ", subject, NULL);
	int64_t old = answer_to(answers, question);
	g_hash_table_insert(
		answers, question,
		(void *)(intptr_t)(rule == METRIC_MAXIMUM ? MAX(old, value) : old + value));
}

static void assert_same_answers(GHashTable *a, GHashTable *b)
{
	GHashTable *sides[] = { a, b };
	for (size_t side = 0; side < 2; side++) {
		GHashTableIter iterator;
		g_hash_table_iter_init(&iterator, sides[side]);
		for (void *question; g_hash_table_iter_next(&iterator, &question, NULL);) {
			if (answer_to(a, question) != answer_to(b, question))
				fail_msg("%s is %" PRId64 " and %" PRId64, (char *)question,
					 answer_to(a, question), answer_to(b, question));
		}
	}
}

/* What the frame at `index` counts towards in a view; NULL if nothing. */
static char *subject_at(const GPtrArray *labels, size_t index, enum view view)
{
	char **frames = (char **)labels->pdata;
	if (view == VIEW_FLAT)
		return g_str_equal(frames[index], PROFILE_CUT_NAME) ? NULL
								    : g_strdup(frames[index]);
	if (view == VIEW_CALLERS)
		return index && (strstr(frames[index], " eval ") ||
				 strstr(frames[index - 1], " eval "))
			       ? g_strconcat(frames[index - 1], ";", frames[index], NULL)
			       : NULL;
	GString *path = g_string_new(NULL);
	for (size_t i = 0; i <= index; i++)
		g_string_append_printf(path, ";%s", frames[i]);
	return g_string_free(path, false);
}

static GHashTable *oracle(const struct trial *trial, enum view view)
{
	GHashTable *answers = answers_new();
	for (size_t i = 0; i < trial->made.samples->len; i++) {
		const struct plain_sample *plain =
			&g_array_index(trial->made.samples, struct plain_sample, i);
		if (!passes(trial, &plain->sample))
			continue;
		g_autoptr(GPtrArray) labels =
			labels_of_stack(trial->made.profile, plain->sample.stack, trial->by);
		g_autoptr(GHashTable) seen = answers_new();
		int64_t value = plain->values[trial->rule];
		for (size_t index = 0; index < labels->len; index++) {
			char *subject = subject_at(labels, index, view);
			if (subject && index == labels->len - 1)
				add_answer(answers, trial->rule, "self", subject, value);
			if (subject && g_hash_table_add(seen, subject))
				add_answer(answers, trial->rule, "total", subject, value);
		}
	}
	return answers;
}

static GHashTable *answers_of_rows(const struct rows *rows, enum metric_rule rule)
{
	GHashTable *answers = answers_new();
	g_autoptr(GPtrArray) path = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < rows->list->len; i++) {
		const struct cost_row *row = rows_get(rows, i);
		/* A link between two subjects is listed under each. */
		bool repeated = row->role == ROW_CALLEE &&
				g_str_equal(groups_get(rows->groups, row->group)->name, "eval");
		if (row->role == ROW_SUBJECT || repeated)
			continue;
		g_ptr_array_set_size(path, rows->view == VIEW_TREE ? (int)row->depth - 1 : 0);
		g_ptr_array_add(path, label_of_group(rows, row->group));
		if (rows->view == VIEW_CALLERS)
			g_ptr_array_insert(path, row->role == ROW_CALLER,
					   label_of_group(rows, row->subject));
		g_autofree char *subject = subject_at(path, path->len - 1, rows->view);
		add_answer(answers, rule, "self", subject, row->self);
		add_answer(answers, rule, "total", subject, row->total);
	}
	return answers;
}

static void assert_rows_are_right(const struct trial *trial, const struct rows *rows)
{
	g_autoptr(GHashTable) expected = oracle(trial, rows->view);
	g_autoptr(GHashTable) found = answers_of_rows(rows, trial->rule);
	assert_same_answers(found, expected);
}

static void assert_flat_is_right(const struct trial *trial, struct query *query)
{
	AUTO(rows) rows = rows_flat(query, trial->by, NULL);
	assert_rows_are_right(trial, rows);
}

static void every_view_agrees_with_the_samples(void **state)
{
	size_t with_callers = 0;
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		SCOPED(trial) trial;
		trial_init(&trial, seed);
		assert_flat_is_right(&trial, trial.query);
		struct row_limits all = { 0 };
		AUTO(rows) tree = rows_tree(trial.query, trial.by, &all, NULL);
		assert_rows_are_right(&trial, tree);
		trial.by = BY_FUNCTION;
		AUTO(rows) callers = rows_callers(trial.query, trial.by, "eval", &all, NULL);
		if (callers)
			assert_rows_are_right(&trial, callers);
		with_callers += callers != NULL;
	}
	assert_true(with_callers > SEEDS / 2);
}

static void a_limited_tree_is_the_heavy_part_of_the_whole_one(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		SCOPED(trial) trial;
		trial_init(&trial, seed);
		enum grouping by = seed % 5 ? trial.by : BY_THREAD;
		struct row_limits limits = { .order = ORDER_TOTAL };
		AUTO(rows) whole = rows_tree(trial.query, by, &limits, NULL);
		limits.min_share = 0.05;
		AUTO(rows) limited = rows_tree(trial.query, by, &limits, NULL);

		size_t next = 0;
		for (size_t i = 0; i < whole->list->len; i++) {
			const struct cost_row *row = rows_get(whole, i);
			bool heavy = false;
			for (size_t j = i; j < whole->list->len &&
					   (j == i || rows_get(whole, j)->depth > row->depth);
			     j++)
				heavy |= share_reaches(rows_get(whole, j)->total,
						       whole->summary.magnitude, 0.05);
			if (!heavy)
				continue;
			assert_true(next < limited->list->len);
			const struct cost_row *kept = rows_get(limited, next++);
			assert_true(kept->depth == row->depth && kept->total == row->total &&
				    kept->self == row->self);
		}
		assert_int_equal(next, limited->list->len);
	}
}

static void applying_a_filter_changes_no_answer(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		SCOPED(trial) trial;
		trial_init(&trial, seed);
		query_apply(trial.query);
		assert_flat_is_right(&trial, trial.query);
	}
}

static void a_merge_holds_the_samples_of_both(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		SCOPED(trial) first;
		SCOPED(trial) second;
		trial_init(&first, seed);
		trial_init(&second, SEEDS + seed);
		first.until_mark = 0;
		struct trial both = first;
		both.made = second.made;
		g_autoptr(GHashTable) expected = oracle(&first, VIEW_FLAT);
		g_autoptr(GHashTable) added = oracle(&both, VIEW_FLAT);
		GHashTableIter iterator;
		g_hash_table_iter_init(&iterator, added);
		for (void *key, *value; g_hash_table_iter_next(&iterator, &key, &value);) {
			g_auto(GStrv) parts = g_strsplit(key, " of ", 2);
			add_answer(expected, first.rule, parts[0], parts[1], (intptr_t)value);
		}

		assert_true(profile_merge(first.made.profile, second.made.profile, NULL));
		AUTO(query) query = ask(&first, first.made.profile);
		AUTO(rows) rows = rows_flat(query, first.by, NULL);
		g_autoptr(GHashTable) found = answers_of_rows(rows, first.rule);
		assert_same_answers(found, expected);
	}
}

static void collapsing_recursion_moves_no_cost(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		SCOPED(trial) trial;
		trial_init(&trial, seed);
		trial.by = BY_FUNCTION;
		g_autoptr(GHashTable) expected = oracle(&trial, VIEW_FLAT);
		assert_true(regroup(trial.made.profile,
				    &(struct regrouping){ .collapse_recursion = true }, NULL,
				    NULL));
		AUTO(query) query = ask(&trial, trial.made.profile);
		AUTO(rows) rows = rows_flat(query, BY_FUNCTION, NULL);
		g_autoptr(GHashTable) found = answers_of_rows(rows, trial.rule);
		assert_same_answers(found, expected);

		AUTO(rows) tree = rows_tree(query, BY_FUNCTION, &(struct row_limits){ 0 }, NULL);
		for (size_t i = 1; i < tree->list->len; i++) {
			const struct cost_row *row = rows_get(tree, i);
			assert_false(row->depth > row[-1].depth && row->group == row[-1].group);
		}
	}
}

static void the_rows_of_a_diff_add_up_to_its_whole(void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		SCOPED(trial) old;
		SCOPED(trial) new;
		trial_init(&old, seed);
		trial_init(&new, seed + RANDOM_METRICS);
		AUTO(diff) diff = diff_new(old.query, new.query, BY_FUNCTION, 0, NULL);
		struct change sum = { 0 };
		for (size_t i = 0; i < diff->rows->len; i++) {
			const struct change *self =
				&g_array_index(diff->rows, struct diff_row, i).self;
			sum.old = metric_combine(old.rule, sum.old, self->old);
			sum.new = metric_combine(old.rule, sum.new, self->new);
		}
		assert_true(sum.old == diff->whole.old && sum.new == diff->whole.new);

		AUTO(diff) same = diff_new(old.query, old.query, BY_FUNCTION, 0, NULL);
		diff_limit(same, &(struct row_limits){ 0 }, false);
		assert_int_equal(same->rows->len, 0);
		assert_int_equal(verdict_against(same, 0), VERDICT_PASS);
	}
}

static void a_kernel_module_is_an_image(void **state)
{
	AUTO(profile) profile = profile_new();
	uint32_t kernel =
		profile_add_image(profile, (struct image){ "[kernel]", .kind = IMAGE_KERNEL });
	uint32_t module =
		profile_add_image(profile, (struct image){ "[xfs]", .kind = IMAGE_KERNEL });
	uint32_t location = profile_add_location(
		profile, (struct location){ 0x1000, kernel,
					    profile_add_nameless_frame(profile, module, 0) });
	AUTO(groups) groups = groups_new(profile, BY_IMAGE);
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	groups_of_location(groups, location, chain);
	assert_string_equal(groups_get(groups, *chain)->name, "[xfs]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_view_agrees_with_the_samples),
		cmocka_unit_test(a_limited_tree_is_the_heavy_part_of_the_whole_one),
		cmocka_unit_test(applying_a_filter_changes_no_answer),
		cmocka_unit_test(a_kernel_module_is_an_image),
		cmocka_unit_test(a_merge_holds_the_samples_of_both),
		cmocka_unit_test(collapsing_recursion_moves_no_cost),
		cmocka_unit_test(the_rows_of_a_diff_add_up_to_its_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
