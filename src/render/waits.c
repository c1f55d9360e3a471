#include "render/waits.h"

#include <math.h>

#include "query/summary.h"
#include "render/origins.h"
#include "text/short_names.h"
#include "text/units.h"

#define SEPARATOR " · "
#define MIN_LISTED_SHARE 0.005
#define MAX_LISTED_LEVELS 5
#define BESIDE_TIMELINE 25
#define MAX_NOISE 0.1 /* in the number of threads that run */

static const char *const kind_titles[WAIT_KIND_COUNT] = {
	[WAIT_LOCK] = "Lock",
	[WAIT_DISK] = "Disk",
	[WAIT_CPU] = "Waiting for a CPU",
	[WAIT_THREAD] = "Another thread",
	[WAIT_SLEEP] = "Sleep",
	[WAIT_NETWORK] = "Network or pipe",
	[WAIT_CHILD] = "Child",
	[WAIT_OTHER] = "Other waits",
};

/* `title` is printable. */
static void print_title(const struct terminal *terminal, const char *title, const char *facts)
{
	fputs("  ", terminal->out);
	terminal_write(terminal, INK_BOLD, title);
	terminal_write(terminal, INK_DIM, SEPARATOR);
	terminal_line_from(terminal, 2 + terminal_width_of(title) + terminal_width_of(SEPARATOR),
			   INK_PLAIN, facts);
}

static void print_group_title(const struct terminal *terminal, const char *title,
			      const struct wait_group *group)
{
	g_autoptr(GString) facts = g_string_new(units_value(group->total, "ns").text);
	g_string_append_printf(facts, " in %s thread%s", units_count(group->thread_count).text,
			       group->thread_count == 1 ? "" : "s");
	if (*group->process)
		g_string_append_printf(facts, " of %s", group->process);
	if (group->longest)
		g_string_append_printf(facts, SEPARATOR "longest %s",
				       units_value(group->longest, "ns").text);
	print_title(terminal, title, facts->str);
}

static void print_part(const struct terminal *terminal, const char *heading, const GArray *origins,
		       int64_t total)
{
	if (!origins->len)
		return;
	fputs("    ", terminal->out);
	terminal_line(terminal, INK_DIM, heading);
	origins_print(origins, total, "ns", terminal);
}

/* Who ends a sleep or a wait for the disk goes without saying. */
static const char *heading_of_causes(enum wait_kind kind)
{
	return kind == WAIT_LOCK			     ? "held by"
	       : kind == WAIT_THREAD || kind == WAIT_NETWORK ? "ended by"
							     : NULL;
}

static void print_kinds(const GArray *kinds, const struct terminal *terminal)
{
	for (size_t i = 0; i < kinds->len; i++) {
		const struct wait_group *group = wait_groups_at(kinds, i);
		print_group_title(terminal, kind_titles[group->kind], group);
		origins_print(group->waiters, group->total, "ns", terminal);
		if (heading_of_causes(group->kind))
			print_part(terminal, heading_of_causes(group->kind), group->causes,
				   group->total);
		fputc('\n', terminal->out);
	}
}

/* On a large machine there are many levels, and those in the middle are put together. */
static void append_levels(GString *line, const GArray *shares)
{
	size_t step = shares->len <= MAX_LISTED_LEVELS
			      ? 1
			      : (shares->len - 2 + MAX_LISTED_LEVELS - 3) / (MAX_LISTED_LEVELS - 2);
	for (size_t first = 0, end; first < shares->len; first = end) {
		end = MIN(first + (first < 2 ? 1 : step), shares->len);
		double share = 0;
		for (size_t i = first; i < end; i++)
			share += g_array_index(shares, double, i);
		if (share < MIN_LISTED_SHARE)
			continue;
		if (!first)
			g_string_append(line, SEPARATOR "none");
		else
			g_string_append_printf(line, SEPARATOR "%zu", first);
		if (end > first + 1)
			g_string_append_printf(line, " to %zu", end - 1);
		g_string_append_printf(line, " for %s", units_share(MIN(share, 1)).text);
	}
}

static void print_concurrency(const struct concurrency *concurrency,
			      const struct terminal *terminal)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_string_printf(line, "%.2f on average", concurrency->mean);
	append_levels(line, concurrency->shares);
	print_title(terminal, "Threads running at once", line->str);
	double highest = 0;
	for (size_t i = 0; i < CONCURRENCY_COLUMNS; i++)
		highest = MAX(highest, concurrency->timeline[i]);
	double top = MAX(ceil(highest - MAX_NOISE), 1);
	g_string_truncate(line, 0);
	size_t width = CLAMP(terminal_room(terminal, BESIDE_TIMELINE), 1, CONCURRENCY_COLUMNS);
	for (size_t column = 0, next = 0; column < width; column++) {
		size_t first = next;
		double sum = 0;
		for (; next < (column + 1) * CONCURRENCY_COLUMNS / width; next++)
			sum += concurrency->timeline[next];
		g_string_append(line,
				terminal_bar(round(sum / (double)(next - first) / top * 8) / 8));
	}
	fprintf(terminal->out, "%12s  ", "over time");
	terminal_write(terminal, INK_GREEN, line->str);
	fprintf(terminal->out, "  up to %.0f\n\n", top);
}

void wait_summary_print(const struct wait_summary *summary, const struct terminal *terminal)
{
	const struct concurrency *concurrency = summary->concurrency;
	print_kinds(summary->kinds, terminal);
	if (!concurrency)
		return;
	print_concurrency(concurrency, terminal);
	if (!summary->alone || !concurrency->alone_time)
		return;
	g_autofree char *facts = g_strdup_printf(
		"%s, which is %s of the CPU time", units_value(concurrency->alone_time, "ns").text,
		units_share(share_of(concurrency->alone_time, concurrency->cpu_time)).text);
	print_title(terminal, "Ran alone", facts);
	origins_print(summary->alone, concurrency->alone_time, "ns", terminal);
	fputc('\n', terminal->out);
}

void locks_print(const GArray *locks, size_t count, const struct terminal *terminal)
{
	if (!locks->len)
		terminal_line(terminal, INK_PLAIN, "  No thread was seen to block on a lock.");
	size_t width = terminal->width ? terminal->width / 2 : SIZE_MAX;
	AUTO(short_names) names = short_names_new(NAMES_AS_FIT);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *name = lock_name(wait_groups_at(locks, i));
		short_names_add(names, name, width);
	}
	for (size_t i = 0; i < count; i++) {
		const struct wait_group *lock = wait_groups_at(locks, i);
		g_autofree char *name = lock_name(lock);
		fputs(i ? "\n" : "", terminal->out);
		print_group_title(terminal, short_names_get(names, name, width), lock);
		print_part(terminal, "waiters", lock->waiters, lock->total);
		print_part(terminal, "holders", lock->causes, lock->total);
	}
	g_autofree char *rest = g_strdup_printf("\n  … and %s more, which --all shows",
						units_count((int64_t)(locks->len - count)).text);
	if (count < locks->len) {
		terminal_write(terminal, INK_DIM, rest);
		fputc('\n', terminal->out);
	}
}

char *lock_name(const struct wait_group *lock)
{
	if (g_str_has_prefix(lock->futex, "0x"))
		return g_strconcat("the lock at ", lock->futex, NULL);
	return *lock->futex ? g_strdup(lock->futex)
			    : g_strconcat("locks taken in ", lock->way, NULL);
}
