#include "query/wait_groups.h"

#include "text/function_name.h"

struct group_key {
	const char *futex;
	const char *way;
	const char *process;
	uint64_t kind;
};

struct member {
	uint32_t group;
	uint32_t thread;
};

struct grouper {
	const struct wait_table *table;
	struct table keys;
	uint32_t *of_waits; /* by row: its key, or 0 */
};

static void grouper_init(struct grouper *grouper, const struct wait_table *table)
{
	*grouper = (struct grouper){ .table = table,
				     .of_waits = g_new0(uint32_t, table->waits.count) };
	table_init(&grouper->keys, sizeof(struct group_key), sizeof(struct group_key));
}

static void grouper_deinit(struct grouper *grouper)
{
	table_deinit(&grouper->keys);
	g_free(grouper->of_waits);
}

static void clear_group(void *group)
{
	g_array_unref(((struct wait_group *)group)->waiters);
	g_array_unref(((struct wait_group *)group)->causes);
}

static int compare_groups(const void *left, const void *right)
{
	const struct wait_group *a = left, *b = right;
	return wait_kind_holds_up(b->kind) - wait_kind_holds_up(a->kind)
		       ?: (a->total < b->total) - (a->total > b->total);
}

/* A cause is timed microseconds apart from its wait, so a range can hold a little more of it. */
static void replace_by_origins(const struct origins *origins, GArray **costs, size_t count,
			       int64_t total)
{
	g_autoptr(GArray) stack_costs = *costs;
	*costs = origins_top(origins, stack_costs, count);
	for (size_t i = 0; i < (*costs)->len; i++) {
		struct origin *origin = &g_array_index(*costs, struct origin, i);
		origin->cost = MIN(origin->cost, total);
	}
}

/* Until the end, a group's lists hold the costs of stacks. */
static GArray *make_groups(const struct grouper *grouper, size_t origin_count)
{
	const struct wait_table *table = grouper->table;
	GArray *groups = g_array_new(false, false, sizeof(struct wait_group));
	g_array_set_clear_func(groups, clear_group);
	table_for_each(id, &grouper->keys) {
		const struct group_key *key = table_row(&grouper->keys, id);
		struct wait_group group = {
			.kind = key->kind,
			.futex = key->futex ?: "",
			.way = key->way ?: "",
			.process = key->process ?: "",
			.waiters = g_array_new(false, false, sizeof(struct stack_cost)),
			.causes = g_array_new(false, false, sizeof(struct stack_cost)),
		};
		g_array_append_val(groups, group);
	}
	struct wait_group *all = (struct wait_group *)groups->data;
	SCOPED(table) members;
	table_init(&members, sizeof(struct member), sizeof(struct member));
	table_for_each(id, &table->waits) {
		const struct wait_row *wait = wait_table_wait(table, id);
		if (!grouper->of_waits[id] || !wait->cost)
			continue;
		struct wait_group *group = &all[grouper->of_waits[id] - 1];
		cost_add(&group->total, wait->cost);
		group->longest = MAX(group->longest, wait->longest);
		uint32_t known = members.count;
		struct member member = { .group = grouper->of_waits[id], .thread = wait->thread };
		group->thread_count += table_intern(&members, &member) == known;
		g_array_append_vals(
			group->waiters,
			&(struct stack_cost){ .stack = wait->stack, .cost = wait->cost }, 1);
	}
	table_for_each(id, &table->causes) {
		const struct cause_row *cause = wait_table_cause(table, id);
		if (grouper->of_waits[cause->wait])
			g_array_append_vals(
				all[grouper->of_waits[cause->wait] - 1].causes,
				&(struct stack_cost){ .stack = cause->stack, .cost = cause->cost },
				1);
	}
	for (size_t i = groups->len; i--;) {
		replace_by_origins(table->origins, &all[i].waiters, origin_count, all[i].total);
		replace_by_origins(table->origins, &all[i].causes, origin_count, all[i].total);
		all[i].longest = MIN(all[i].longest, all[i].total);
		if (!all[i].total)
			g_array_remove_index_fast(groups, i);
	}
	g_array_sort(groups, compare_groups);
	return groups;
}

GArray *wait_groups_by_kind(const struct wait_table *table, size_t origin_count)
{
	SCOPED(grouper) grouper;
	grouper_init(&grouper, table);
	table_for_each(id, &table->waits)
		grouper.of_waits[id] = table_intern(
			&grouper.keys,
			&(struct group_key){ .kind = wait_table_wait(table, id)->kind });
	return make_groups(&grouper, origin_count);
}

struct futex_use {
	struct group_key key;
	/* not in the key */
	uint32_t first_thread;
	bool is_the_lock;
};

static struct group_key futex_of(const struct profile *profile, const struct wait_row *wait)
{
	return (struct group_key){
		.futex = profile_find_label(profile, wait->labels, WAIT_FUTEX_LABEL),
		.process = profile_process(profile, profile_thread(profile, wait->thread)->process)
				   ->name,
		.kind = WAIT_LOCK,
	};
}

/*
 * Some locks put each waiter to sleep on a futex of its own, which then tells nothing of the lock.
 * One does if it is a mutex or a variable, or if several threads wait on it.
 */
static void note_use(const struct profile *profile, struct table *uses, const struct wait_row *wait)
{
	struct futex_use fresh = { .key = futex_of(profile, wait), .first_thread = wait->thread };
	struct futex_use *use = table_row(uses, table_intern(uses, &fresh));
	use->is_the_lock |=
		use->key.futex &&
		(use->first_thread != wait->thread || !g_str_has_prefix(use->key.futex, "0x") ||
		 !g_strcmp0(profile_find_label(profile, wait->labels, WAIT_KIND_LABEL),
			    wait_kind_names[WAIT_LOCK]));
}

GArray *wait_groups_by_lock(const struct profile *profile, const struct wait_table *table,
			    size_t origin_count)
{
	SCOPED(table) uses;
	table_init(&uses, sizeof(struct futex_use), sizeof(struct group_key));
	table_for_each(id, &table->waits) {
		if (wait_table_wait(table, id)->kind == WAIT_LOCK)
			note_use(profile, &uses, wait_table_wait(table, id));
	}
	SCOPED(grouper) grouper;
	grouper_init(&grouper, table);
	table_for_each(id, &table->waits) {
		const struct wait_row *wait = wait_table_wait(table, id);
		if (wait->kind != WAIT_LOCK)
			continue;
		struct group_key key = futex_of(profile, wait);
		if (!((const struct futex_use *)table_row(&uses, table_find(&uses, &key)))
			     ->is_the_lock) {
			g_autofree char *way =
				name_shortest(origins_way(table->origins, wait->stack));
			key.futex = NULL;
			key.way = g_intern_string(way);
		}
		grouper.of_waits[id] = table_intern(&grouper.keys, &key);
	}
	return make_groups(&grouper, origin_count);
}
