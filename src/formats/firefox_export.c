/*
 * Writes the Firefox Profiler's processed format. The viewer upgrades older versions as it loads
 * them. In this one each thread has its own tables, and a table is an object of columns.
 */
#include "formats/exporters.h"
#include "formats/gap_comments.h"
#include "formats/timeline.h"
#include "query/span_choice.h"

#define PROCESSED_VERSION 55
#define GECKO_VERSION 31
#define RESOURCE_LIBRARY 1
#define MAX_SPANS 100000
#define SPAN_MARKER "Span"

enum marker_phase {
	PHASE_INSTANT,
	PHASE_INTERVAL,
	PHASE_START_ONLY,
};

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL
};

/* The index that a row of ours has in one of a thread's tables is its id here, minus one. */
struct key {
	uint64_t first;
	uint64_t second;
};

struct sheet {
	struct table keys;
	json_t *columns;
};

struct thread_writer {
	const struct profile *profile;
	json_t *strings;
	struct table string_keys;
	struct sheet resources, functions, frames, stacks;
	struct table stack_indexes; /* of struct stack_index */
	GArray *pending;
};

struct stack_index {
	uint64_t stack;
	int64_t index;
};

/* A table with the columns named in `names`, and no rows. */
static json_t *new_columns(const char *names)
{
	json_t *table = json_object();
	g_auto(GStrv) columns = g_strsplit(names, " ", -1);
	for (char **column = columns; *column; column++)
		json_object_set_new(table, *column, json_array());
	json_object_set_new(table, "length", json_integer(0));
	return table;
}

/* Takes over `row`, an array with a value for each column in order. */
static void add_row(json_t *table, json_t *row)
{
	void *column = json_object_iter(table);
	for (size_t i = 0; i < json_array_size(row); i++) {
		json_array_append(json_object_iter_value(column), json_array_get(row, i));
		column = json_object_iter_next(table, column);
	}
	json_t *length = json_object_iter_value(column);
	json_integer_set(length, json_integer_value(length) + 1);
	json_decref(row);
}

static struct sheet new_sheet(const char *names)
{
	struct sheet sheet = { .columns = new_columns(names) };
	table_init(&sheet.keys, sizeof(struct key), sizeof(struct key));
	return sheet;
}

/* Gives the key's index, and tells whether its row is still to be added. */
static bool is_new(struct table *keys, uint64_t first, uint64_t second, int *index)
{
	uint32_t count = keys->count;
	uint32_t id = table_intern(keys, &(struct key){ first, second });
	*index = (int)id - 1;
	return id == count;
}

static json_t *number_or_null(bool known, int64_t number)
{
	return known ? json_integer(number) : json_null();
}

static int string_index(struct thread_writer *writer, const char *text)
{
	int index;
	if (is_new(&writer->string_keys, (uintptr_t)text, 0, &index))
		json_array_append_new(writer->strings, timeline_json_text(text));
	return index;
}

static int resource_index(struct thread_writer *writer, uint32_t image)
{
	const char *name = profile_image(writer->profile, image)->name;
	int index = -1;
	if (*name && is_new(&writer->resources.keys, image, 0, &index))
		add_row(writer->resources.columns,
			json_pack("[iini]", image - 1, string_index(writer, name),
				  RESOURCE_LIBRARY));
	return index;
}

static int function_index(struct thread_writer *writer, uint32_t id)
{
	int index;
	if (!is_new(&writer->functions.keys, id, 0, &index))
		return index;
	const struct function *function = profile_function(writer->profile, id);
	const char *path = profile_source(writer->profile, function->source)->path;
	int name = string_index(writer, function->name);
	int resource = resource_index(writer, function->image);
	add_row(writer->functions.columns,
		json_pack("[ibbioon]", name, false, false, resource,
			  *path ? json_integer(string_index(writer, path)) : json_null(),
			  number_or_null(function->line, function->line)));
	return index;
}

static int frame_index(struct thread_writer *writer, uint32_t location_id, uint32_t frame_id,
		       int inline_depth)
{
	int index;
	if (!is_new(&writer->frames.keys, location_id, frame_id, &index))
		return index;
	const struct location *location = profile_location(writer->profile, location_id);
	const struct frame *frame = profile_frame(writer->profile, frame_id);
	enum image_kind kind = profile_image(writer->profile, location->image)->kind;
	enum category category = kind == IMAGE_KERNEL ? CATEGORY_KERNEL
				 : kind == IMAGE_CUT  ? CATEGORY_OTHER
						      : CATEGORY_USER;
	/* The viewer keeps addresses in 32 bits. */
	bool addressed = kind == IMAGE_USER && location->address && location->address <= INT32_MAX;
	add_row(writer->frames.columns,
		json_pack("[iiiiinion]", addressed ? (int)location->address : -1, inline_depth,
			  category, 0, function_index(writer, frame->function), 0,
			  number_or_null(frame->line, frame->line)));
	return index;
}

static int push_location(struct thread_writer *writer, int prefix, uint32_t location)
{
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	int count = 0;
	for (uint32_t frame = profile_location(writer->profile, location)->frame;
	     frame && count < PROFILE_MAX_INLINE_DEPTH;
	     frame = profile_frame(writer->profile, frame)->caller)
		chain[count++] = frame;
	for (int depth = 0; depth < count; depth++) {
		int frame = frame_index(writer, location, chain[count - 1 - depth], depth), index;
		if (is_new(&writer->stacks.keys, prefix + 1, frame, &index))
			add_row(writer->stacks.columns,
				json_pack("[io]", frame, number_or_null(prefix >= 0, prefix)));
		prefix = index;
	}
	return prefix;
}

static int stack_index(struct thread_writer *writer, uint64_t stack)
{
	uint32_t known = 0;
	g_array_set_size(writer->pending, 0);
	for (; stack && !(known = table_find(&writer->stack_indexes, &stack));
	     stack = profile_stack(writer->profile, stack)->parent)
		g_array_append_val(writer->pending, stack);
	struct stack_index row = { .index = -1 };
	if (known)
		row = *(struct stack_index *)table_row(&writer->stack_indexes, known);
	for (size_t i = writer->pending->len; i--;) {
		row.stack = g_array_index(writer->pending, uint64_t, i);
		row.index = push_location(writer, (int)row.index,
					  profile_stack(writer->profile, row.stack)->location);
		table_append(&writer->stack_indexes, &row);
	}
	return (int)row.index;
}

static double milliseconds(int64_t microseconds)
{
	return (double)microseconds / 1e3;
}

/* The viewer's graph of a thread's activity needs to know how much CPU time each sample means. */
static bool shows_cpu_use(const struct query *query, bool timed)
{
	const struct metric *metric = profile_metric(query->profile, query->metric);
	return timed && g_str_equal(metric->name, "cpu") && g_str_equal(metric->unit, "ns");
}

static json_t *cpu_deltas(const struct timeline_track *track)
{
	json_t *column = json_array();
	for (size_t i = 0; i < track->count; i++)
		json_array_append_new(column, json_integer(track->samples[i].value));
	return column;
}

static json_t *samples_table(struct thread_writer *writer, const struct query *query,
			     const struct timeline_track *track, bool timed)
{
	const char *unit = profile_metric(query->profile, query->metric)->unit;
	bool is_time = g_str_equal(unit, "ns");
	json_t *table = new_columns("stack time weight");
	for (size_t i = 0; i < track->count; i++) {
		const struct timeline_sample *sample = &track->samples[i];
		add_row(table, json_pack("[ifo]", stack_index(writer, sample->stack),
					 timed ? milliseconds(sample->time) : (double)i,
					 is_time ? json_real((double)sample->value / 1e6)
						 : json_integer(sample->value)));
	}
	const char *type = is_time			? "tracing-ms"
			   : g_str_equal(unit, "bytes") ? "bytes"
							: "samples";
	json_object_set_new(table, "weightType", json_string(type));
	if (shows_cpu_use(query, timed))
		json_object_set_new(table, "threadCPUDelta", cpu_deltas(track));
	return table;
}

static json_t *markers_table(struct thread_writer *writer, bool wanted)
{
	json_t *table = new_columns("data name startTime endTime phase category");
	for (uint32_t id = 1; wanted && id < profile_count(writer->profile, PROFILE_MARKS); id++) {
		const struct mark *mark = profile_mark(writer->profile, id);
		add_row(table, json_pack("[nifnii]", string_index(writer, mark->name),
					 milliseconds(mark->time), PHASE_INSTANT, CATEGORY_OTHER));
	}
	return table;
}

static void add_spans(struct thread_writer *writer, json_t *markers, const GArray *ids)
{
	for (size_t i = 0; ids && i < ids->len; i++) {
		const struct timed_span *span =
			profile_timed_span(writer->profile, g_array_index(ids, uint32_t, i));
		bool is_open = span->flags & SPAN_UNFINISHED;
		double end = (double)(span->start_ns + span->duration_ns) / 1e6;
		add_row(markers,
			json_pack("[{ss sI}ifoii]", "type", SPAN_MARKER, "calls",
				  (json_int_t)span->weight, string_index(writer, span->name),
				  (double)span->start_ns / 1e6,
				  is_open ? json_null() : json_real(end),
				  is_open ? PHASE_START_ONLY : PHASE_INTERVAL, CATEGORY_USER));
	}
}

static json_t *finish_sheet(struct sheet *sheet)
{
	table_deinit(&sheet->keys);
	return sheet->columns;
}

/* The viewer tells tasks apart by pid and tid, which exec or a merge repeats: those get a suffix.
 */
static char *unique_id(GHashTable *owners, uint32_t number, uint32_t row)
{
	void *key = GUINT_TO_POINTER(number), *owner;
	if (!g_hash_table_lookup_extended(owners, key, NULL, &owner))
		g_hash_table_insert(owners, key, owner = GUINT_TO_POINTER(row));
	return GPOINTER_TO_UINT(owner) == row ? g_strdup_printf("%u", number)
					      : g_strdup_printf("%u.%u", number, row);
}

static json_t *thread_identity(const struct profile *profile, uint32_t id, GHashTable *pids,
			       GHashTable *tids)
{
	const struct thread *thread = profile_thread(profile, id);
	const struct process *process = profile_process(profile, thread->process);
	g_autofree char *pid = unique_id(pids, process->pid, thread->process);
	g_autofree char *tid = unique_id(tids, thread->tid, id);
	return json_pack("{so so ss ss sb ss si sn si sn s[]}", "name",
			 timeline_json_text(timeline_thread_name(profile, id)), "processName",
			 timeline_json_text(process->name), "pid", pid, "tid", tid, "isMainThread",
			 thread->tid == process->pid, "processType", "default",
			 "processStartupTime", 0, "processShutdownTime", "registerTime", 0,
			 "unregisterTime", "pausedRanges");
}

static void add_tables(json_t *thread, const struct query *query, const struct timeline *timeline,
		       GHashTable *spans, size_t index)
{
	const struct timeline_track *track =
		&g_array_index(timeline->tracks, struct timeline_track, index);
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint64_t));
	struct thread_writer writer = {
		.profile = query->profile,
		.strings = json_array(),
		.resources = new_sheet("lib name host type"),
		.functions = new_sheet(
			"name isJS relevantForJS resource fileName lineNumber columnNumber"),
		.frames = new_sheet("address inlineDepth category subcategory func nativeSymbol "
				    "innerWindowID line column"),
		.stacks = new_sheet("frame prefix"),
		.pending = pending,
	};
	table_init(&writer.string_keys, sizeof(struct key), sizeof(struct key));
	table_init(&writer.stack_indexes, sizeof(struct stack_index), sizeof(uint64_t));

	json_object_set_new(thread, "samples",
			    samples_table(&writer, query, track, timeline->timed));
	json_t *markers = markers_table(&writer, timeline->timed && !index);
	add_spans(&writer, markers, g_hash_table_lookup(spans, GUINT_TO_POINTER(track->thread)));
	json_object_set_new(thread, "markers", markers);
	json_object_set_new(thread, "stackTable", finish_sheet(&writer.stacks));
	json_object_set_new(thread, "frameTable", finish_sheet(&writer.frames));
	json_object_set_new(thread, "funcTable", finish_sheet(&writer.functions));
	json_object_set_new(thread, "resourceTable", finish_sheet(&writer.resources));
	json_object_set_new(thread, "nativeSymbols",
			    new_columns("libIndex address name functionSize"));
	json_object_set_new(thread, "stringArray", writer.strings);
	table_deinit(&writer.string_keys);
	table_deinit(&writer.stack_indexes);
}

static json_t *libraries(const struct profile *profile)
{
	json_t *array = json_array();
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		const struct image *image = profile_image(profile, id);
		json_t *name = timeline_json_text(image->name),
		       *path = timeline_json_text(image->path);
		json_array_append_new(array, json_pack("{sO so sO so ss so sn}", "name", name,
						       "debugName", name, "path", path, "debugPath",
						       path, "breakpadId", "", "codeId",
						       *image->build_id
							       ? timeline_json_text(image->build_id)
							       : json_null(),
						       "arch"));
	}
	return array;
}

static json_t *category(const char *name, const char *color)
{
	return json_pack("{ss ss s[s]}", "name", name, "color", color, "subcategories", "Other");
}

/* The viewer draws each sample this wide. */
static double interval(const struct query *query, const struct timeline *timeline)
{
	const struct timeline_track *track =
		&g_array_index(timeline->tracks, struct timeline_track, 0);
	if (!timeline->timed || !track->count ||
	    !g_str_equal(profile_metric(query->profile, query->metric)->unit, "ns"))
		return 1;
	return (double)track->total / 1e6 / (double)track->count;
}

static json_t *meta_object(const struct query *query, const struct timeline *timeline)
{
	const struct profile *profile = query->profile;
	const struct run *run = profile_first_run(profile);
	g_autofree char *title = export_title(query);
	return json_pack("{si si ss ss sf sf si si sb sb sb sb s[ooo] s[]}", "version",
			 GECKO_VERSION, "preprocessedProfileVersion", PROCESSED_VERSION, "product",
			 title, "importedFrom", "Tally", "interval", interval(query, timeline),
			 "startTime", milliseconds(run->start_ns / 1000), "processType", 0,
			 "stackwalk", 1, "symbolicated", true, "symbolicationNotSupported", true,
			 "usesOnlyOneStackType", true, "sourceCodeIsNotOnSearchfox", true,
			 "categories", category("Other", "grey"), category("User", "yellow"),
			 category("Kernel", "orange"), "markerSchema");
}

/* The viewer lists these in its panel of information on the profile. */
static void add_gaps(json_t *meta, struct profile *profile)
{
	g_autoptr(GPtrArray) gaps = gap_comments_sentences(profile);
	if (!gaps->len)
		return;
	json_t *entries = json_array();
	for (size_t i = 0; i < gaps->len; i++)
		json_array_append_new(entries,
				      json_pack("{ss ss ss}", "label", GAP_SENTENCE_LABEL, "format",
						"string", "value", gaps->pdata[i]));
	json_object_set_new(meta, "extra",
			    json_pack("[{ss so}]", "label", "Gaps", "entries", entries));
}

static int compare_durations(const void *left, const void *right, void *profile)
{
	int64_t a = profile_timed_span(profile, *(const uint32_t *)left)->duration_ns;
	int64_t b = profile_timed_span(profile, *(const uint32_t *)right)->duration_ns;
	return (a < b) - (a > b);
}

/* Lists of ids by thread. A thread without samples gets an empty track. */
static GHashTable *choose_spans(const struct query *query, struct timeline *timeline)
{
	struct profile *profile = query->profile;
	GHashTable *spans = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GArray) ids = span_choice_kept_ids(query);
	size_t count = timeline->timed ? MIN(ids->len, MAX_SPANS) : 0;
	if (count < ids->len) {
		g_array_sort_with_data(ids, compare_durations, profile);
		g_autofree char *reason =
			count ? g_strdup_printf("this export holds only the %d longest", MAX_SPANS)
			      : g_strdup("this export has no times, and so none of them");
		profile_add_gap(profile, (struct gap){ .kind = GAP_PARTLY_RECORDED,
						       .subject = "the list of spans",
						       .reason = reason });
	}
	g_autofree bool *has_track = g_new0(bool, profile_count(profile, PROFILE_THREADS));
	for (size_t i = 0; i < timeline->tracks->len; i++)
		has_track[g_array_index(timeline->tracks, struct timeline_track, i).thread] = true;
	for (size_t i = 0; i < count; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		struct timeline_track track = { .thread = profile_timed_span(profile, id)->thread };
		void *key = GUINT_TO_POINTER(track.thread);
		if (!g_hash_table_contains(spans, key))
			g_hash_table_insert(spans, key, g_array_new(false, false, sizeof(id)));
		g_array_append_val((GArray *)g_hash_table_lookup(spans, key), id);
		if (!has_track[track.thread])
			g_array_append_val(timeline->tracks, track);
		has_track[track.thread] = true;
	}
	return spans;
}

static json_t *span_schema(void)
{
	return json_pack("{ss s[sss] s[{ss ss ss}]}", "name", SPAN_MARKER, "display",
			 "marker-chart", "marker-table", "timeline-overview", "fields", "key",
			 "calls", "label", "Calls that it stands for", "format", "integer");
}

bool firefox_export(struct query *query, FILE *out, GError **error)
{
	AUTO(timeline) timeline = timeline_new(query, "firefox", error);
	if (!timeline)
		return false;
	json_t *meta = meta_object(query, timeline);
	g_autoptr(GHashTable) spans = choose_spans(query, timeline);
	if (g_hash_table_size(spans))
		json_array_append_new(json_object_get(meta, "markerSchema"), span_schema());
	add_gaps(meta, query->profile);
	if (shows_cpu_use(query, timeline->timed))
		json_object_set_new(meta, "sampleUnits",
				    json_pack("{ss ss ss}", "time", "ms", "eventDelay", "ms",
					      "threadCPUDelta", "ns"));
	timeline_write_json(out, "{\"meta\":", meta);
	timeline_write_json(out, ",\n\"libs\":", libraries(query->profile));
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < timeline->tracks->len && !ferror(out); i++) {
		uint32_t id = g_array_index(timeline->tracks, struct timeline_track, i).thread;
		json_t *thread = thread_identity(query->profile, id, pids, tids);
		add_tables(thread, query, timeline, spans, i);
		timeline_write_json(out, i ? ",\n" : ",\n\"threads\":[\n", thread);
	}
	fputs("]}\n", out);
	return true;
}
