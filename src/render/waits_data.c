/* The summary of waits and the list of locks, for programs. */
#include "render/origins.h"
#include "render/waits.h"
#include "text/csv.h"

static void add_figures(json_t *object, const struct wait_group *group, const char *causes)
{
	json_set_integer(object, "total", group->total);
	if (group->longest)
		json_set_integer(object, "longest", group->longest);
	json_set_integer(object, "threads", group->thread_count);
	json_object_set_new(object, "waiters", origins_json(group->waiters));
	json_object_set_new(object, causes, origins_json(group->causes));
}

static json_t *real_list(const double *values, size_t count)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_real(values[i]));
	return list;
}

json_t *wait_summary_json(const struct wait_summary *summary)
{
	json_t *kinds = json_array();
	for (size_t i = 0; i < summary->kinds->len; i++) {
		const struct wait_group *group = wait_groups_at(summary->kinds, i);
		json_t *kind = json_pack("{ss}", "kind", wait_kind_names[group->kind]);
		add_figures(kind, group, "causes");
		json_array_append_new(kinds, kind);
	}
	json_t *object = json_pack("{so}", "kinds", kinds);
	const struct concurrency *concurrency = summary->concurrency;
	if (concurrency)
		json_object_set_new(
			object, "running",
			json_pack("{sfsoso}", "mean", concurrency->mean, "shares",
				  real_list((const double *)concurrency->shares->data,
					    concurrency->shares->len),
				  "timeline",
				  real_list(concurrency->timeline, CONCURRENCY_COLUMNS)));
	if (concurrency && summary->alone)
		json_object_set_new(object, "alone",
				    json_pack("{sIso}", "total",
					      (json_int_t)concurrency->alone_time, "origins",
					      origins_json(summary->alone)));
	return object;
}

static json_t *lock_object(const void *locks, size_t index)
{
	const struct wait_group *lock = wait_groups_at(locks, index);
	json_t *object = json_object();
	g_autofree char *name = lock_name(lock);
	json_set_text(object, "name", name);
	json_set_text(object, "process", lock->process);
	add_figures(object, lock, "holders");
	return object;
}

void locks_print_json(const GArray *locks, size_t count, const json_t *head, FILE *out)
{
	json_print_rows(out, head, count, lock_object, locks);
}

static void add_first_function(json_t *row, const char *name, const GArray *origins)
{
	if (origins->len)
		json_set_text(row, name, g_array_index(origins, struct origin, 0).frames[0].name);
}

void locks_print_csv(const GArray *locks, size_t count, FILE *out)
{
	g_auto(GStrv) columns =
		g_strsplit("name,process,total,longest,threads,waiter,holder", ",", -1);
	csv_print_heading(out, columns);
	for (size_t i = 0; i < count && !ferror(out); i++) {
		g_autoptr(json_t) row = lock_object(locks, i);
		add_first_function(row, "waiter", wait_groups_at(locks, i)->waiters);
		add_first_function(row, "holder", wait_groups_at(locks, i)->causes);
		csv_print_row(out, columns, row);
	}
}
