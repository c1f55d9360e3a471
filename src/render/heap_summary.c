#include "render/heap_summary.h"

#include <string.h>

#include "query/summary.h"
#include "render/origins.h"
#include "text/text.h"
#include "text/units.h"

#define SEPARATOR " · "
#define TITLE_WIDTH 12
#define LISTED_PEAKS 3
#define LISTED_RESIDENTS 3
#define MIN_LISTED_RESIDENT (4 << 20)
/* Less is no fragmentation worth a line. */
#define MIN_PINNED_BYTES (256 << 10)
#define MIN_PINNED_SHARE 0.02

struct page {
	const struct heap_summary *summary;
	const struct terminal *terminal;
	GString *line;
};

static int64_t total(const struct page *page, const char *metric)
{
	return heap_summary_figure(page->summary, metric)->total;
}

static struct number_text size_text(int64_t bytes)
{
	return bytes ? units_value(bytes, "bytes") : (struct number_text){ "0 B" };
}

struct phrase {
	char text[48];
};

static struct phrase counted(int64_t count, const char *noun)
{
	struct phrase out;
	g_snprintf(out.text, sizeof(out.text), "%s %s%s", units_count(count).text, noun,
		   cost_size(count) == 1 ? "" : "s");
	return out;
}

static bool shows_growth(const struct page *page)
{
	return page->summary->query->since != INT64_MIN;
}

static const char *moment_of_levels(const struct page *page)
{
	const struct query *query = page->summary->query;
	if (query_filters_time(query))
		return shows_growth(page) ? "in this range" : "at that moment";
	table_for_each(id, &query->profile->tables[PROFILE_RUNS]) {
		if (!(profile_run(query->profile, id)->flags & RUN_HAS_EXIT_STATUS))
			return "at the end";
	}
	return "at exit";
}

size_t heap_summary_print_title(const struct terminal *terminal, const char *title)
{
	fputs("  ", terminal->out);
	terminal_write(terminal, INK_BOLD, title);
	fprintf(terminal->out, "%*s", (int)(TITLE_WIDTH - strlen(title)), "");
	return 2 + TITLE_WIDTH;
}

/* Prints and clears page->line. On a narrow terminal it goes on below, from a separator. */
static void print_line(const struct page *page, const char *title)
{
	const struct terminal *terminal = page->terminal;
	g_autofree char *printable = text_printable(page->line->str);
	g_auto(GStrv) facts = g_strsplit(printable, SEPARATOR, -1);
	heap_summary_print_title(terminal, title);
	size_t used = 2 + TITLE_WIDTH;
	for (char **fact = facts; *fact; fact++) {
		size_t width = terminal_width_of(*fact);
		if (fact > facts && terminal->width &&
		    used + terminal_width_of(SEPARATOR) + width > terminal->width) {
			used = 2 + TITLE_WIDTH;
			fprintf(terminal->out, "\n%*s", (int)used, "");
		} else if (fact > facts) {
			terminal_write(terminal, INK_DIM, SEPARATOR);
			used += terminal_width_of(SEPARATOR);
		}
		g_autofree char *fitting =
			terminal_cut_middle(*fact, terminal_room(terminal, used));
		fputs(fitting, terminal->out);
		used += width;
	}
	fputc('\n', terminal->out);
	g_string_truncate(page->line, 0);
}

static void print_origins(const struct page *page, const char *name)
{
	const struct profile *profile = page->summary->query->profile;
	const struct metric *metric = profile_metric(profile, profile_find_metric(profile, name));
	const struct heap_figure *figure = heap_summary_figure(page->summary, name);
	bool is_growth = metric->rule == METRIC_LEVEL && shows_growth(page);
	if (figure->origins && !is_growth)
		origins_print(figure->origins, figure->total, metric->unit, page->terminal);
	for (size_t i = 0; figure->origins && is_growth && i < figure->origins->len; i++) {
		const struct origin *origin = &g_array_index(figure->origins, struct origin, i);
		origin_print(figure->origins, i,
			     units_signed(origin->cost, metric->unit, true).text, "",
			     page->terminal);
	}
}

static void print_part(const struct page *page, const char *title, const char *metric)
{
	print_line(page, title);
	print_origins(page, metric);
	fputc('\n', page->terminal->out);
}

/* Adds a fact, such as "3.0 MiB slack", unless its size is 0. */
static void add_size(const struct page *page, int64_t bytes, const char *what)
{
	if (bytes)
		g_string_append_printf(page->line, SEPARATOR "%s %s", size_text(bytes).text, what);
}

static void add_process(const struct page *page, uint32_t id)
{
	const struct process *process = profile_process(page->summary->query->profile, id);
	g_string_append_printf(page->line, " in %s (%u)", process->name, process->pid);
}

static void print_allocated(const struct page *page)
{
	int64_t count = total(page, "alloc-count");
	g_string_printf(page->line, "%s in %s", size_text(total(page, "alloc-bytes")).text,
			counted(count, "call").text);
	if (page->summary->processes > 1)
		g_string_append_printf(page->line, " by %s processes",
				       units_count(page->summary->processes).text);
	if (total(page, "temporary-count"))
		g_string_append_printf(
			page->line, SEPARATOR "%s temporary",
			units_share(share_of(total(page, "temporary-count"), count)).text);
	add_size(page, total(page, "slack-bytes"), "slack");
	if (total(page, "largest-bytes"))
		g_string_append_printf(page->line, SEPARATOR "largest %s",
				       size_text(total(page, "largest-bytes")).text);
	print_part(page, "Allocated", "alloc-bytes");
}

static void print_other_peaks(const struct page *page, const GArray *peaks)
{
	for (size_t i = 1; i < MIN(peaks->len, LISTED_PEAKS); i++) {
		const struct process_peak *peak = &g_array_index(peaks, struct process_peak, i);
		g_string_append(page->line, i == 1 ? "at their own moments: " : SEPARATOR);
		g_string_append(page->line, size_text(peak->bytes).text);
		add_process(page, peak->process);
	}
	if (peaks->len > LISTED_PEAKS)
		g_string_append_printf(page->line, SEPARATOR "%s more",
				       units_count(peaks->len - LISTED_PEAKS).text);
	if (peaks->len > 1)
		print_line(page, "Other peaks");
}

static void print_peak(const struct page *page)
{
	const struct query *query = page->summary->query;
	const GArray *peaks = heap_summary_figure(page->summary, "peak-bytes")->peaks;
	if (!peaks || !peaks->len)
		return;
	const struct process_peak *peak = &g_array_index(peaks, struct process_peak, 0);
	g_string_assign(page->line, size_text(peak->bytes).text);
	if (query_filters_stacks(query) || query->kept_threads)
		g_string_append(page->line, " of the peak");
	if (peak->time > 0)
		g_string_append_printf(
			page->line, " at %s",
			units_value(MIN(peak->time, INT64_MAX / 1000) * 1000, "ns").text);
	if (profile_count(query->profile, PROFILE_PROCESSES) > 2)
		add_process(page, peak->process);
	if (peak->time >= 0 && (peak->time < query->since || peak->time >= query->until))
		g_string_append(page->line, ", outside this range");
	add_size(page, peak->untouched, "of it never touched");
	print_line(page, "Peak");
	print_origins(page, "peak-bytes");
	print_other_peaks(page, peaks);
	fputc('\n', page->terminal->out);
}

static void print_leaks(const struct page *page)
{
	int64_t blocks = total(page, "leaked-count");
	if (blocks)
		g_string_printf(page->line, "%s in %s that nothing points to",
				size_text(total(page, "leaked-bytes")).text,
				counted(blocks, "block").text);
	else
		g_string_assign(page->line, "nothing");
	print_line(page, "Leaked");
	print_origins(page, "leaked-bytes");
	g_string_printf(page->line, "%s still referenced",
			size_text(total(page, "reachable-bytes")).text);
	print_part(page, "Reachable", "reachable-bytes");
}

static void print_unfreed(const struct page *page)
{
	const struct query *query = page->summary->query;
	if (!heap_summary_figure(page->summary, "live-bytes")->origins)
		return;
	int64_t bytes = total(page, "live-bytes");
	int64_t blocks = total(page, "live-count");
	if (shows_growth(page))
		g_string_printf(page->line, "%s%s and %s%s", bytes > 0 ? "+" : "",
				size_text(bytes).text, blocks > 0 ? "+" : "",
				counted(blocks, "block").text);
	else if (blocks)
		g_string_printf(page->line, "%s in %s", size_text(bytes).text,
				counted(blocks, "block").text);
	else
		g_string_assign(page->line, bytes ? size_text(bytes).text : "nothing");
	g_string_append_printf(page->line, " %s", moment_of_levels(page));
	if (page->summary->processes > 1)
		g_string_append(page->line, ", over all processes");
	if (!shows_growth(page))
		add_size(page, total(page, "untouched-bytes"), "of it never touched");

	const char *title = shows_growth(page)		? "Growth"
			    : query_filters_time(query) ? "Live"
							: "Unfreed";
	bool was_searched = total(page, "leaked-count") || total(page, "reachable-bytes");
	if (was_searched &&
	    (!query_filters_time(query) || (query->until_mark && !shows_growth(page)))) {
		/* A process may have been killed, have run another program, or have run on. */
		int64_t unsearched = bytes;
		cost_subtract(&unsearched, total(page, "leaked-bytes"));
		cost_subtract(&unsearched, total(page, "reachable-bytes"));
		add_size(page, MAX(unsearched, 0), "of it not searched for leaks");
		print_line(page, title);
		if (unsearched > bytes / 2)
			print_origins(page, "live-bytes");
		print_leaks(page);
	} else {
		print_part(page, title, "live-bytes");
	}
}

static void print_reading(const struct page *page, const char *title, uint32_t process,
			  const struct resident_reading *reading)
{
	const struct profile *profile = page->summary->query->profile;
	bool is_sampled = profile_metric(profile, page->summary->query->metric)->sampled;
	int64_t size = resident_reading_size(reading);
	g_string_printf(page->line, "%s at %s", size_text(size).text,
			units_value(MIN(reading->time, INT64_MAX / 1000) * 1000, "ns").text);
	if (profile_count(profile, PROFILE_PROCESSES) > 2)
		add_process(page, process);
	add_size(page, reading->bytes[RESIDENT_TALLY], "more is Tally's own");
	print_line(page, title);
	for (enum resident_part part = 0; part < RESIDENT_TALLY; part++) {
		if (!reading->bytes[part])
			continue;
		int used = fprintf(page->terminal->out, "%12s  %6s  ",
				   size_text(reading->bytes[part]).text,
				   units_share(share_of(reading->bytes[part], size)).text);
		g_autofree char *text = g_strconcat(
			resident_describe_part(part),
			is_sampled && part <= RESIDENT_KEPT ? " (estimated)" : "", NULL);
		terminal_line_from(page->terminal, MAX(used, 0), INK_PLAIN, text);
	}
}

static void print_resident(const struct page *page)
{
	const GArray *list = page->summary->resident;
	size_t shown = 0;
	for (; shown < MIN(list->len, LISTED_RESIDENTS); shown++) {
		const struct process_resident *resident =
			&g_array_index(list, struct process_resident, shown);
		if (shown && resident_reading_size(&resident->highest) < MIN_LISTED_RESIDENT)
			break;
		print_reading(page, "Resident", resident->process, &resident->last);
		if (resident_was_much_higher(resident))
			print_reading(page, "Earlier", resident->process, &resident->highest);
	}
	if (list->len > shown) {
		g_string_printf(page->line, "%s more, which --pid shows",
				units_count(list->len - shown).text);
		print_line(page, "Processes");
	}
	if (list->len)
		fputc('\n', page->terminal->out);
}

static void print_pinned(const struct page *page)
{
	const GArray *list = page->summary->resident;
	bool matters = false;
	for (size_t i = 0; i < list->len; i++) {
		const struct resident_reading *last =
			&g_array_index(list, struct process_resident, i).last;
		int64_t size = resident_reading_size(last) - last->bytes[RESIDENT_OLDER];
		matters |= last->bytes[RESIDENT_PINNED] >= MIN_PINNED_BYTES &&
			   share_reaches(last->bytes[RESIDENT_PINNED], size, MIN_PINNED_SHARE);
	}
	int64_t bytes = total(page, "pinned-bytes");
	if (!matters || bytes < MIN_PINNED_BYTES)
		return;
	g_string_printf(page->line, "%s%s of freed memory shares its pages with these blocks",
			shows_growth(page) ? "+" : "", size_text(bytes).text);
	print_part(page, "Pinned", "pinned-bytes");
}

/* Mappings and pools, whose metrics are named alike. */
static void print_resource(const struct page *page, const char *title, const char *prefix,
			   const char *noun)
{
	enum {
		BYTES,
		COUNT,
		LIVE,
		UNTOUCHED,
		PEAK
	};
	static const char *const suffixes[] = { "bytes", "count", "live-bytes", "untouched-bytes",
						"peak-bytes" };
	char metrics[G_N_ELEMENTS(suffixes)][32];
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		g_snprintf(metrics[i], sizeof(metrics[i]), "%s-%s", prefix, suffixes[i]);
	const GArray *peaks = heap_summary_figure(page->summary, metrics[PEAK])->peaks;
	if (!peaks)
		return;
	int64_t live = total(page, metrics[LIVE]);
	g_string_printf(page->line, "%s at their peak", size_text(total(page, metrics[PEAK])).text);
	if (peaks->len > 1)
		add_process(page, g_array_index(peaks, struct process_peak, 0).process);
	g_string_append_printf(page->line, SEPARATOR "%s in %s" SEPARATOR "%s%s held %s",
			       size_text(total(page, metrics[BYTES])).text,
			       counted(total(page, metrics[COUNT]), noun).text,
			       shows_growth(page) && live > 0 ? "+" : "", size_text(live).text,
			       moment_of_levels(page));
	if (!shows_growth(page))
		add_size(page, total(page, metrics[UNTOUCHED]), "of that never touched");
	print_part(page, title, metrics[PEAK]);
}

static void print_descriptors(const struct page *page)
{
	if (!heap_summary_figure(page->summary, "fd-open")->origins)
		return;
	g_string_printf(page->line, "%s left open %s" SEPARATOR "%s opened",
			units_signed(total(page, "fd-open"), "count", shows_growth(page)).text,
			moment_of_levels(page), units_count(total(page, "fd-opened")).text);
	print_part(page, "Descriptors", "fd-open");
}

void heap_summary_print(const struct heap_summary *summary, const struct terminal *terminal)
{
	g_autoptr(GString) line = g_string_new(NULL);
	const struct page page = { summary, terminal, line };
	if (summary->is_allocator_hidden)
		print_resource(&page, "Mappings", "mmap", "call");
	print_allocated(&page);
	print_peak(&page);
	print_unfreed(&page);
	print_resident(&page);
	print_pinned(&page);
	if (!summary->is_allocator_hidden)
		print_resource(&page, "Mappings", "mmap", "call");
	print_resource(&page, "Pools", "pool", "block");
	print_descriptors(&page);
	heap_summary_print_sizes(summary, terminal);
	heap_summary_print_timeline(summary, terminal);
}
