#include "viewer/counterparts.h"

#include "query/titles.h"

struct counterparts {
	struct diff *diff;
	GHashTable *functions; /* the new group by the old one, where they differ */
};

static guint hash_group(const void *group)
{
	return g_str_hash(((const struct group *)group)->name);
}

static gboolean are_same_group(const void *a, const void *b)
{
	return !groups_compare(a, b);
}

struct counterparts *counterparts_new(struct diff *diff)
{
	struct counterparts *counterparts = g_new(struct counterparts, 1);
	counterparts->diff = diff;
	counterparts->functions = g_hash_table_new(hash_group, are_same_group);
	for (size_t i = 0; i < diff->rows->len; i++) {
		const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
		if (row->old && row->new && !are_same_group(row->old, row->new))
			g_hash_table_insert(counterparts->functions, (void *)row->old,
					    (void *)row->new);
	}
	return counterparts;
}

void counterparts_free(struct counterparts *counterparts)
{
	g_hash_table_unref(counterparts->functions);
	diff_free(counterparts->diff);
	g_free(counterparts);
}

const struct group *counterparts_of_function(const struct counterparts *counterparts,
					     const struct group *old)
{
	return (counterparts ? g_hash_table_lookup(counterparts->functions, old) : NULL) ?: old;
}

static int compare_tids(const void *left, const void *right, void *profile)
{
	uint32_t a = profile_thread(profile, *(const uint32_t *)left)->tid;
	uint32_t b = profile_thread(profile, *(const uint32_t *)right)->tid;
	return (a > b) - (a < b);
}

/* `name` with how often it was met before. Takes it over. */
static char *number_namesake(GHashTable *counts, char *name)
{
	guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, name));
	char *numbered = g_strdup_printf("%s\n%u", name, count);
	g_hash_table_insert(counts, name, GUINT_TO_POINTER(count + 1));
	return numbered;
}

/* By thread: what it or its process is in any run. The first program may have been renamed. */
static GPtrArray *list_roles(struct profile *profile, bool by_process)
{
	uint32_t count = profile_count(profile, PROFILE_THREADS);
	g_autoptr(GArray) order = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t id = 0; id < count; id++)
		g_array_append_val(order, id);
	g_array_sort_with_data(order, compare_tids, profile);

	g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) processes = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_set_size(processes, (int)profile_count(profile, PROFILE_PROCESSES));
	GPtrArray *roles = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_set_size(roles, (int)count);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t id = g_array_index(order, uint32_t, i);
		const struct thread *thread = profile_thread(profile, id);
		char **process = (char **)&processes->pdata[thread->process];
		if (!*process)
			*process = number_namesake(
				counts,
				thread->process == 1
					? g_strdup("\n")
					: title_gist(title_of_process(profile, thread->process)));
		bool is_named =
			!g_str_equal(thread->name, profile_process(profile, thread->process)->name);
		roles->pdata[id] =
			by_process ? g_strdup(*process)
				   : number_namesake(counts,
						     g_strjoin("\n", *process,
							       is_named ? thread->name : "", NULL));
	}
	return roles;
}

bool *counterparts_of_threads(struct profile *old, struct profile *new, const bool *is_chosen,
			      bool by_process)
{
	g_autoptr(GPtrArray) old_roles = list_roles(old, by_process);
	g_autoptr(GPtrArray) new_roles = list_roles(new, by_process);
	g_autoptr(GHashTable) chosen = g_hash_table_new(g_str_hash, g_str_equal);
	table_for_each(id, &new->tables[PROFILE_THREADS]) {
		if (is_chosen[id])
			g_hash_table_add(chosen, new_roles->pdata[id]);
	}
	bool *kept = g_new0(bool, old_roles->len);
	table_for_each(id, &old->tables[PROFILE_THREADS])
		kept[id] = g_hash_table_contains(chosen, old_roles->pdata[id]);
	return kept;
}
