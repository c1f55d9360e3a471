#include "query/diff/diff.h"

#include <string.h>

#include "query/diff/noise.h"
#include "query/diff/shortfall.h"
#include "query/titles.h"
#include "query/vias.h"
#include "text/function_name.h"

static bool check_setting(const struct query *old, const struct query *new, const char *name,
			  GError **error)
{
	const char *old_value = profile_find_setting(old->profile, 1, name);
	const char *new_value = profile_find_setting(new->profile, 1, name);
	if (!old_value || !new_value || g_str_equal(old_value, new_value))
		return true;
	return error_set(
		error, 0,
		"cannot compare counts of samples: the %s is %s in one profile and %s in the other; choose another -m",
		name, old_value, new_value);
}

static bool check_metrics(const struct query *old, const struct query *new, GError **error)
{
	const struct metric *a = profile_metric(old->profile, old->metric);
	const struct metric *b = profile_metric(new->profile, new->metric);
	if (!g_str_equal(a->name, b->name))
		return error_set(
			error, 0,
			"cannot compare %s with %s: they are unlike metrics; choose with -m one that both profiles have",
			a->name, b->name);
	if (!g_str_equal(a->unit, b->unit))
		return error_set(error, 0, "cannot compare metric %s: it is in %s and then in %s",
				 a->name, a->unit, b->unit);
	if (a->rule != b->rule)
		return error_set(error, 0,
				 "cannot compare metric %s: its values combine by different rules",
				 a->name);
	return !g_str_equal(a->name, "samples") || (check_setting(old, new, "frequency", error) &&
						    check_setting(old, new, "event", error));
}

/* Rows are paired by the first of these that they share with just one row on the other side. */
static const struct pairing {
	bool image;
	int path_parts; /* how many of the source path's last parts; -1 for all */
	bool any_variant;
} pairings[] = {
	{ true, -1, false }, { true, 3, false },  { true, 2, false }, { true, 1, false },
	{ false, 2, false }, { false, 1, false }, { true, 0, false }, { false, 0, false },
	{ true, 1, true },   { false, 0, true },
};

static const char *last_parts(const char *path, int count)
{
	const char *start = path + strlen(path);
	while (count && start > path)
		count -= *--start == '/';
	return start + (*start == '/');
}

static char *pairing_key(const struct pairing *pairing, const struct group *group, enum grouping by)
{
	if (by == BY_COMMAND && pairing->any_variant)
		return title_gist(group->name);
	if (by == BY_COMMAND)
		return title_without_temporaries(group->name);
	if (by == BY_LABEL)
		return g_strdup(group->name);
	const char *name = by == BY_FILE && *group->file ? last_parts(group->name, 1) : group->name;
	/* Names may hold any separator, so their lengths keep the parts apart. */
	int length = (int)(pairing->any_variant ? name_stable_length(name) : strlen(name));
	const char *image = pairing->image ? group->image : "";
	return g_strdup_printf("%u %d %zu %.*s%s%s", group->kernel, length, strlen(image), length,
			       name, image, last_parts(group->file, pairing->path_parts));
}

/* The rows that are on just this side. A key that several of them have leads to NULL. */
static GHashTable *index_unpaired(struct diff *diff, const struct pairing *pairing, bool old)
{
	GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < diff->rows->len; i++) {
		struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
		if (!row->old == old || !row->new != old)
			continue;
		char *key = pairing_key(pairing, diff_row_group(row), diff->old.rows->groups->by);
		g_hash_table_insert(index, key, g_hash_table_contains(index, key) ? NULL : row);
	}
	return index;
}

static void pair_rows(struct diff *diff, const struct pairing *pairing)
{
	g_autoptr(GHashTable) old_index = index_unpaired(diff, pairing, true);
	g_autoptr(GHashTable) new_index = index_unpaired(diff, pairing, false);
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, old_index);
	for (void *key, *value; g_hash_table_iter_next(&iterator, &key, &value);) {
		struct diff_row *old = value;
		struct diff_row *new = g_hash_table_lookup(new_index, key);
		if (!old || !new)
			continue;
		old->new = g_steal_pointer(&new->new);
		old->costs = new->self.new >= old->self.old ? new->costs : old->costs;
		old->self.new = new->self.new;
		old->total.new = new->total.new;
		old->calls.new = new->calls.new;
	}
}

/* Ids change from run to run, as do the names of temporary files, so owners that differ only in
 * those are compared as one. */
static void join_owners(struct rows *rows, enum metric_rule rule)
{
	g_autoptr(GHashTable) by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	size_t count = 0;
	for (size_t i = 0; i < rows->list->len; i++) {
		struct cost_row row = *rows_get(rows, i);
		const char *whole = groups_get(rows->groups, row.group)->name;
		g_autofree char *name = rows->groups->by == BY_COMMAND
						? title_without_temporaries(whole)
						: g_strdup(whole);
		struct cost_row *first = g_hash_table_lookup(by_name, name);
		if (first) {
			first->total = first->self = metric_combine(rule, first->self, row.self);
			continue;
		}
		*rows_get(rows, count) = row;
		g_hash_table_insert(by_name, g_steal_pointer(&name), rows_get(rows, count++));
	}
	g_array_set_size(rows->list, count);
}

static bool add_side(struct diff *diff, struct diff_side *side, enum grouping by, GError **error)
{
	side->has_untyped_gap = shortfall_has_untyped_gap(side->query->profile);
	side->rows = rows_flat(side->query, by, error);
	if (!side->rows)
		return false;
	vias_add(side->rows, side->query);
	side->summary = side->rows->summary;
	if (grouping_is_by_owner(by))
		join_owners(side->rows, query_rule(side->query));
	bool old = side == &diff->old;
	for (size_t i = 0; i < side->rows->list->len; i++) {
		const struct cost_row *costs = rows_get(side->rows, i);
		struct diff_row row = { .costs = costs };
		*(old ? &row.old : &row.new) = groups_get(side->rows->groups, costs->group);
		*(old ? &row.self.old : &row.self.new) = costs->self;
		*(old ? &row.total.old : &row.total.new) = costs->total;
		*(old ? &row.calls.old : &row.calls.new) = costs->calls;
		g_array_append_val(diff->rows, row);
	}
	return true;
}

static struct diff *pair_sides(struct query *old, struct query *new, enum grouping by,
			       GError **error)
{
	AUTO(diff) diff = g_new0(struct diff, 1);
	diff->old.query = old;
	diff->new.query = new;
	diff->rows = g_array_new(false, false, sizeof(struct diff_row));
	if (!add_side(diff, &diff->old, by, error) || !add_side(diff, &diff->new, by, error))
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(pairings); i++)
		pair_rows(diff, &pairings[i]);

	size_t count = 0;
	for (size_t i = 0; i < diff->rows->len; i++) {
		struct diff_row row = g_array_index(diff->rows, struct diff_row, i);
		if (row.old || row.new)
			g_array_index(diff->rows, struct diff_row, count++) = row;
	}
	g_array_set_size(diff->rows, count);
	diff->whole = (struct change){ diff->old.summary.total, diff->new.summary.total, 0 };
	return g_steal_pointer(&diff);
}

/* Shares are always those of functions, so that the verdict does not depend on the grouping. */
static bool looks_like_same_work(const struct diff *diff)
{
	if (!noise_same_programs(diff->old.query->profile, diff->new.query->profile))
		return false;
	if (diff->old.rows->groups->by == BY_FUNCTION)
		return noise_same_shares(diff);
	AUTO(diff) functions = pair_sides(diff->old.query, diff->new.query, BY_FUNCTION, NULL);
	return functions && noise_same_shares(functions);
}

struct diff *diff_new(struct query *old, struct query *new, enum grouping by, double jitter,
		      GError **error)
{
	struct diff *diff = check_metrics(old, new, error) ? pair_sides(old, new, by, error) : NULL;
	if (!diff)
		return NULL;
	if (jitter >= 0) {
		diff->jitter = jitter;
	} else if (noise_has_jitter(new)) {
		diff->same_work = looks_like_same_work(diff);
		diff->jitter = diff->same_work ? JITTER_SAME_WORK : JITTER_USUAL;
	}
	noise_add(diff);
	return diff;
}

void diff_free(struct diff *diff)
{
	g_clear_pointer(&diff->old.rows, rows_free);
	g_clear_pointer(&diff->new.rows, rows_free);
	g_array_unref(diff->rows);
	g_free(diff);
}

/* A small change that is real matters more than a larger one that is noise. */
static int larger_first(const struct change *a, const struct change *b)
{
	bool a_is_real = change_amount(a) && !change_is_noise(a);
	bool b_is_real = change_amount(b) && !change_is_noise(b);
	if (a_is_real != b_is_real)
		return a_is_real ? -1 : 1;
	return (change_size(a) < change_size(b)) - (change_size(a) > change_size(b));
}

static int compare_rows(const void *left, const void *right, void *data)
{
	const struct diff_row *a = left;
	const struct diff_row *b = right;
	enum row_order order = *(const enum row_order *)data;
	int result = order == ORDER_TOTAL ? larger_first(&a->total, &b->total) : 0;
	if (order != ORDER_NAME) {
		result = result ? result : larger_first(&a->self, &b->self);
		result = result ? result : larger_first(&a->total, &b->total);
		result =
			result ? result : (a->self.new < b->self.new) - (a->self.new > b->self.new);
	}
	return result ? result : groups_compare(diff_row_group(a), diff_row_group(b));
}

void diff_limit(struct diff *diff, const struct row_limits *limits, bool keep_unchanged)
{
	enum row_order order = limits->order == ORDER_NAME ? ORDER_SELF : limits->order;
	g_array_sort_with_data(diff->rows, compare_rows, &order);
	int64_t whole = MAX(diff->old.summary.magnitude, diff->new.summary.magnitude);
	whole /= diff_runs_summed(diff);
	size_t count = 0;
	for (size_t i = 0; i < diff->rows->len; i++) {
		struct diff_row row = g_array_index(diff->rows, struct diff_row, i);
		if (!keep_unchanged && !change_amount(&row.self) && !change_amount(&row.total))
			continue;
		int64_t amount = change_amount(order == ORDER_TOTAL ? &row.total : &row.self);
		if (share_reaches(amount, whole, limits->min_share) &&
		    (!limits->max_count || count < limits->max_count))
			g_array_index(diff->rows, struct diff_row, count++) = row;
		else
			diff->hidden++;
	}
	g_array_set_size(diff->rows, count);
	order = limits->order;
	g_array_sort_with_data(diff->rows, compare_rows, &order);
}
