#include "formats/import.h"

#include <inttypes.h>

#include "os/pages.h"
#include "profile/inferred_facts.h"
#include "profile/secrets.h"
#include "symbols/demangle.h"
#include "symbols/kernel_addresses.h"

#define QUOTED_BYTES 60
#define MAX_RESERVED_ROWS (1 << 24)

void import_map_init(struct table *map)
{
	table_init(map, sizeof(struct import_entry), offsetof(struct import_entry, name));
}

void import_named_map_init(struct table *map)
{
	table_init(map, sizeof(struct import_entry), offsetof(struct import_entry, id));
}

struct import_entry *import_map_at(struct table *map, uint64_t key, const char *name)
{
	struct import_entry entry = { .key = key, .name = name };
	uint32_t row = table_intern(map, &entry);
	return table_row(map, row);
}

const struct import_entry *import_map_find(struct table *map, uint64_t key)
{
	/* Most writers count their ids up from 1, and then no hashing is needed. */
	if (key && key < map->count) {
		const struct import_entry *guess = table_row(map, key);
		if (guess->key == key)
			return guess;
	}
	return table_row(map, table_find(map, &key));
}

struct import import_begin(GBytes *content, const char *name, const char *format, GError **error)
{
	struct import import = {
		.profile = profile_new(),
		.name = name,
		.error = error,
		.rest = span_of_text(content),
		.place = "line",
		.scratch = g_string_new(NULL),
		.demangled = g_hash_table_new(NULL, NULL),
	};
	import_named_map_init(&import.images);
	import_named_map_init(&import.processes);
	import_named_map_init(&import.threads);
	struct run run = { .engine = format, .flags = RUN_FINISHED, .traits = RUN_IS_IMPORTED };
	import.run = profile_add_run(import.profile, run);
	return import;
}

void import_deinit(struct import *import)
{
	g_clear_pointer(&import->profile, profile_free);
	g_string_free(import->scratch, true);
	g_hash_table_unref(import->demangled);
	table_deinit(&import->images);
	table_deinit(&import->processes);
	table_deinit(&import->threads);
}

void import_reserve(struct import *import, enum profile_table which, size_t rows)
{
	struct table *table = &import->profile->tables[which];
	table->capacity = CLAMP(rows, table->capacity, MAX_RESERVED_ROWS);
	table->rows = g_realloc_n(table->rows, table->capacity, table->row_size);
	pages_use_huge(table->rows, (size_t)table->capacity * table->row_size);
}

static void add_linkage_names(struct import *import)
{
	g_autoptr(GHashTable) symbols = g_hash_table_new(NULL, NULL);
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, import->demangled);
	for (void *symbol, *name; g_hash_table_iter_next(&iterator, &symbol, &name);) {
		/* Constructors have several, and the order of this table is that of addresses. */
		const char *other = g_hash_table_lookup(symbols, name);
		if (symbol != name && (!other || strcmp(symbol, other) < 0))
			g_hash_table_insert(symbols, name, symbol);
	}
	struct table *functions = &import->profile->tables[PROFILE_FUNCTIONS];
	table_for_each(id, functions) {
		struct function *function = table_row(functions, id);
		function->linkage_name = profile_string(
			import->profile, g_hash_table_lookup(symbols, function->name));
	}
}

struct profile *import_finish(struct import *import)
{
	add_linkage_names(import);
	profile_infer_nameless(import->profile);
	samples_seal(import->profile);
	profile_mask_secrets(import->profile);
	kernel_addresses_hide(import->profile, false);
	return g_steal_pointer(&import->profile);
}

bool import_fail(struct import *import, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return error_set(import->error, 0, "cannot read %s (%s): %s %zu: %s", import->name,
			 profile_run(import->profile, import->run)->engine, import->place,
			 import->position, cause);
}

bool import_expected(struct import *import, const char *what, struct span found)
{
	size_t length = span_length(found);
	if (!found.start || !length)
		return import_fail(import, "expected %s, found the end of the line", what);
	g_autofree char *quoted = g_utf8_make_valid(found.start, MIN(length, QUOTED_BYTES));
	const char *hint = span_find(found, "\033[") ? "; remove its colour codes"
			   : span_find(found, "\xc2\xa0")
				   ? "; replace its no-break spaces with plain ones"
				   : "";
	return import_fail(import, "expected %s, found '%s%s'%s", what, quoted,
			   length > QUOTED_BYTES ? "..." : "", hint);
}

bool import_next_line(struct import *import, struct span *line)
{
	while (!span_empty(import->rest)) {
		import->position++;
		*line = span_split(&import->rest, '\n');
		while (line->start < line->end && g_ascii_isspace(line->end[-1]))
			line->end--;
		if (!span_empty(*line))
			return true;
	}
	return false;
}

const char *import_text(struct import *import, struct span text)
{
	size_t length = span_length(text);
	if (length > IMPORT_MAX_NAME) {
		import_fail(import, "a name of %zu bytes is past the limit of %d", length,
			    IMPORT_MAX_NAME);
		return NULL;
	}
	if (memchr(text.start, 0, length)) {
		import_fail(import, "a name holds a NUL byte, so the file is probably damaged");
		return NULL;
	}
	g_string_truncate(import->scratch, 0);
	g_string_append_len(import->scratch, text.start, length);
	return profile_string(import->profile, import->scratch->str);
}

const char *import_demangled(struct import *import, const char *symbol)
{
	if (!demangle_applies(symbol))
		return symbol;
	const char *known = g_hash_table_lookup(import->demangled, symbol);
	if (!known) {
		g_autofree char *name = demangle(symbol);
		known = profile_string(import->profile, name);
		g_hash_table_insert(import->demangled, (char *)symbol, (char *)known);
	}
	return known;
}

struct span import_without_version(struct span symbol)
{
	const char *at = memchr(symbol.start, '@', span_length(symbol));
	if (!at || at == symbol.start)
		return symbol;
	struct span version = { at + 1, symbol.end };
	span_take(&version, "@");
	if (span_empty(version) || !g_ascii_isupper(*version.start) || !span_find(version, "_"))
		return symbol;
	for (const char *next = version.start; next < version.end; next++) {
		if (!g_ascii_isalnum(*next) && *next != '_' && *next != '.')
			return symbol;
	}
	return (struct span){ symbol.start, at };
}

bool import_is_entry(struct span symbol, bool outermost)
{
	static const char *const entries[] = {
		"_start",
		"__libc_start_main",
		"__libc_start_main_impl",
		"__libc_start_call_main",
		"main",
		"start_thread",
		"thread_start",
		"clone",
		"clone3",
		"__clone",
		"__clone3",
		"__GI___clone",
		"__GI___clone3",
		"_dl_start_user",
		"_dl_start",
		"runtime.goexit",
		"runtime.goexit.abi0",
		"runtime.main",
		"runtime.mstart",
		"runtime.mstart.abi0",
		"runtime.rt0_go",
		"runtime.rt0_go.abi0",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
		/* A thread that is being made has clone() at its leaf. */
		if (span_equals(symbol, entries[i]))
			return outermost || !strstr(entries[i], "clone");
	}
	return false;
}

static bool take_digits(struct span *text)
{
	const char *start = text->start;
	while (!span_empty(*text) && g_ascii_isdigit(*text->start))
		text->start++;
	return text->start > start;
}

bool import_is_decimal(struct span word)
{
	span_take(&word, "-");
	bool has_digits = take_digits(&word);
	if (span_take(&word, "."))
		has_digits |= take_digits(&word);
	if (span_take(&word, "e") || span_take(&word, "E")) {
		if (!span_take(&word, "+"))
			span_take(&word, "-");
		has_digits &= take_digits(&word);
	}
	return has_digits && span_empty(word);
}

uint32_t import_metric(struct import *import, struct metric metric)
{
	if (profile_count(import->profile, PROFILE_METRICS) > PROFILE_MAX_METRICS &&
	    !profile_find_metric(import->profile, metric.name)) {
		import_fail(import, "there are more metrics than the limit of %d",
			    PROFILE_MAX_METRICS);
		return 0;
	}
	return profile_add_metric(import->profile, metric);
}

enum image_kind import_image_kind(const char *path, enum image_kind presumed)
{
	return g_str_equal(path, PROFILE_PYTHON_NAME) ? IMAGE_SCRIPT : presumed;
}

uint32_t import_image(struct import *import, const char *path, enum image_kind kind)
{
	struct import_entry *entry = import_map_at(&import->images, kind, path);
	if (!entry->id) {
		const char *slash = strrchr(path, '/');
		struct image image = { .name = slash ? slash + 1 : path,
				       .path = path,
				       .kind = import_image_kind(path, kind) };
		entry->id = profile_add_image(import->profile, image);
	}
	return entry->id;
}

uint32_t import_function(struct import *import, const char *name, uint32_t image, uint32_t source)
{
	struct function function = { .name = name, .image = image, .source = source };
	function.aliases = profile_function(import->profile, 0)->aliases;
	return table_intern(&import->profile->tables[PROFILE_FUNCTIONS], &function);
}

uint32_t import_frame(struct import *import, struct frame frame)
{
	return table_intern(&import->profile->tables[PROFILE_FRAMES], &frame);
}

uint32_t import_location(struct import *import, struct location location)
{
	return table_intern(&import->profile->tables[PROFILE_LOCATIONS], &location);
}

/* A process goes by the latest name of its main thread, or else by its first thread's. */
static uint32_t add_process(struct import *import, uint32_t pid, uint32_t tid, const char *name)
{
	struct profile *profile = import->profile;
	struct import_entry *entry = import_map_at(&import->processes, pid, NULL);
	if (!entry->id)
		entry->id = profile_add_process(
			profile, (struct process){ .name = name, .pid = pid, .run = import->run });
	else if (pid == tid)
		((struct process *)profile_change(profile, PROFILE_PROCESSES, entry->id))->name =
			name;
	return entry->id;
}

uint32_t import_thread(struct import *import, uint32_t pid, uint32_t tid, const char *name)
{
	struct import_entry *entry =
		import_map_at(&import->threads, (uint64_t)pid << 32 | tid, name);
	if (!entry->id) {
		struct thread thread = {
			.name = name,
			.tid = tid,
			.process = add_process(import, pid, tid, name),
		};
		entry->id = profile_add_thread(import->profile, thread);
	}
	return entry->id;
}

bool import_fail_overflow(struct import *import, uint32_t metric)
{
	return import_fail(import, "the values of %s add up to more than the limit of %" PRId64,
			   profile_metric(import->profile, metric)->name, INT64_MAX);
}

bool import_sample(struct import *import, const struct sample *sample, const int64_t *values)
{
	table_for_each(metric, &import->profile->tables[PROFILE_METRICS]) {
		if (!import_add_magnitude(&import->magnitudes[metric - 1], values[metric - 1]))
			return import_fail_overflow(import, metric);
	}
	samples_add(import->profile, sample, values);
	return true;
}

bool import_check_depth(struct import *import, uint64_t depth)
{
	return depth <= IMPORT_MAX_DEPTH ||
	       import_fail(import, "a stack is deeper than the limit of %d frames",
			   IMPORT_MAX_DEPTH);
}

void import_note(struct import *import, const char *text)
{
	profile_add_note(import->profile, (struct note){ .text = text, .run = import->run });
}

void import_setting(struct import *import, const char *name, const char *value)
{
	struct setting setting = { .name = name, .value = value, .run = import->run };
	profile_add_setting(import->profile, setting);
}

uint32_t import_unknown_stack(struct import *import)
{
	struct location location = { .frame = profile_add_nameless_frame(import->profile, 0, 0) };
	uint32_t root = profile_cut_root(import->profile, CUT_UNKNOWN);
	return profile_push(import->profile, root, import_location(import, location));
}
