#include "runtimes/jit_code.h"

#include "os/clock.h"
#include "runtimes/hotspot.h"
#include "runtimes/jit_files.h"
#include "runtimes/jit_names.h"

#define REVISION_INTERVAL (200 * NS_PER_MS)
/* So many are answered at each read, before their code can be replaced in its turn. */
#define FEW_QUESTIONS 256
/* A name that comes later than this, and not with the next writes, is for other code. */
#define MAX_LATENESS NS_PER_SECOND
#define MAX_LATE_READS 2
#define MIN_EPOCH (10 * NS_PER_MS)
#define EPOCHS_PER_AGE 32
/* Once a class is unloaded, another's method can come to lie at the same address. */
#define METHOD_LIFETIME (50 * NS_PER_MS)

/*
 * Runtimes buffer their files, so a dump may tell only later that code was replaced. Where it has
 * not reached a sample's time yet, an address gets a location for each epoch, to be named apart.
 */
struct jit_site {
	uint64_t address;
	const struct jit_entry *entry;
	int64_t epoch;
	/* not in the key */
	uint32_t location;
};

enum jit_frame_kind {
	JIT_FRAME_WITH_POINTER,
	JIT_FRAME_NOT_BUILT,   /* at a function's first instruction */
	JIT_FRAME_TRAMPOLINE,  /* Python's: one word, which may or may not be the frame pointer */
	JIT_FRAME_INTERPRETED, /* by HotSpot; it has a frame pointer */
};

struct known_method {
	char *name;
	uint32_t location;
	int64_t read_at;
};

struct open_question {
	uint32_t location;
	uint32_t read_count; /* at the time */
	int64_t time;
};

struct jit_code {
	const struct jit_settings *settings;
	struct jit_files files;
	struct jit_table *table;
	struct table sites;
	GArray *questions;
	uint32_t read_count; /* of reads that brought something */
	uint32_t revised_count;
	int64_t revised_at;
	int64_t first_time;
	int64_t epoch_end;
	struct hotspot *hotspot;
	GHashTable *methods; /* of struct known_method, by address */
};

static void free_method(void *method)
{
	g_free(((struct known_method *)method)->name);
	g_free(method);
}

static void warn_of_file(const struct jit_code *code, const char *trouble)
{
	g_autofree char *line =
		g_strdup_printf("The file that names the generated code of process %u %s.",
				code->files.pid, trouble);
	code->settings->warn(code->settings->context, line);
}

static void read_files(struct jit_code *code)
{
	code->read_count += jit_files_read(&code->files, code->table);
	if (code->files.trouble)
		warn_of_file(code, g_steal_pointer(&code->files.trouble));
}

struct jit_code *jit_code_new(const struct jit_settings *settings, uint32_t pid, const char *name,
			      int64_t started_at, struct jit_code *parent)
{
	if (parent && parent->files.inner_pid && parent->files.read_at < started_at)
		read_files(parent);
	struct jit_code *code = g_new(struct jit_code, 1);
	*code = (struct jit_code){
		settings,
		.table = jit_table_new(parent ? parent->table : NULL, parent ? started_at : 0),
		.questions = g_array_new(false, false, sizeof(struct open_question)),
		.methods = g_hash_table_new_full(NULL, NULL, NULL, free_method)
	};
	jit_files_init(&code->files, pid, started_at, jit_settings_owns_map(settings, name));
	table_init(&code->sites, sizeof(struct jit_site), offsetof(struct jit_site, location));
	return code;
}

static uint32_t anonymous_image(const struct jit_code *code)
{
	return code->settings->host.anonymous_image(code->settings->host.context);
}

static struct jit_entry *if_named(struct jit_entry *entry)
{
	return entry && !jit_names_is_freed(entry->name) ? entry : NULL;
}

static uint32_t frame_of(struct jit_code *code, struct jit_entry *entry)
{
	struct profile *profile = code->settings->profile;
	if (!entry)
		return profile_add_nameless_frame(profile, anonymous_image(code), 0);
	return entry->frame =
		       entry->frame ?: jit_names_add_frame(profile, code->table, entry->name);
}

/* Returns whether the answer is final. */
static bool answer(struct jit_code *code, const struct open_question *question)
{
	struct profile *profile = code->settings->profile;
	const struct jit_reader *dump = &code->files.dump.reader;
	const struct location *location = profile_location(profile, question->location);
	struct jit_entry *entry =
		if_named(jit_table_find(code->table, location->address, question->time));
	if (!entry && !dump->is_timed)
		entry = if_named(
			jit_table_find(code->table, location->address, code->files.read_at));
	uint32_t frame = frame_of(code, entry);
	if (frame != location->frame)
		((struct location *)profile_change(profile, PROFILE_LOCATIONS, question->location))
			->frame = frame;
	if (dump->is_timed)
		return dump->last_stamp > question->time;
	return entry || (code->read_count - question->read_count >= MAX_LATE_READS &&
			 code->files.read_at - question->time > MAX_LATENESS);
}

static void revise(struct jit_code *code)
{
	for (size_t i = code->revised_count == code->read_count ? 0 : code->questions->len; i--;) {
		if (answer(code, &g_array_index(code->questions, struct open_question, i)))
			g_array_remove_index_fast(code->questions, i);
	}
	code->revised_count = code->read_count;
	code->revised_at = code->files.read_at;
}

void jit_code_free(struct jit_code *code)
{
	if (code->questions->len ||
	    (code->files.removes_map && code->files.inner_pid && code->files.map.fd < 0))
		read_files(code);
	revise(code);
	if (jit_names_lack_interpreted(code->table))
		warn_of_file(
			code,
			"has no interpreted functions, so they are missing from its stacks; start node with --interpreted-frames-native-stack too");
	jit_files_deinit(&code->files);
	jit_table_free(code->table);
	table_deinit(&code->sites);
	g_array_unref(code->questions);
	g_hash_table_unref(code->methods);
	g_free(code->hotspot);
	g_free(code);
}

void jit_code_locate(struct jit_code *code)
{
	jit_files_locate(&code->files);
}

void jit_code_note_mapping(struct jit_code *code, const struct map_event *event)
{
	jit_files_locate(&code->files);
	if (jit_files_is_dump(event->path))
		jit_files_open_dump(&code->files, event);
}

static int64_t epoch_of(struct jit_code *code, int64_t time)
{
	const struct jit_file *dump = &code->files.dump;
	if (dump->fd < 0 || (dump->reader.has_started && !dump->reader.is_timed) ||
	    time < dump->reader.last_stamp)
		return 0;
	code->first_time = code->first_time ?: time;
	if (time >= code->epoch_end)
		code->epoch_end = time + MAX(MIN_EPOCH, (time - code->first_time) / EPOCHS_PER_AGE);
	return code->epoch_end;
}

static uint32_t add_location(struct jit_code *code, uint64_t address, uint32_t frame)
{
	struct location location = { address, anonymous_image(code), frame };
	return table_append(&code->settings->profile->tables[PROFILE_LOCATIONS], &location);
}

static enum jit_frame_kind kind_of(const struct jit_entry *entry, uint64_t pc, bool is_return)
{
	if (entry && g_str_has_prefix(entry->name, JIT_PYTHON_PREFIX))
		return pc == entry->start ? JIT_FRAME_NOT_BUILT : JIT_FRAME_TRAMPOLINE;
	if (entry && g_str_equal(entry->name, "Interpreter"))
		return JIT_FRAME_INTERPRETED;
	return entry && !is_return && pc == entry->start ? JIT_FRAME_NOT_BUILT
							 : JIT_FRAME_WITH_POINTER;
}

void jit_code_catch_up(struct jit_code *code, int64_t time)
{
	if (code->files.read_at < time)
		read_files(code);
	if (code->questions->len <= FEW_QUESTIONS ||
	    code->files.read_at - code->revised_at > REVISION_INTERVAL)
		revise(code);
}

struct jit_progress jit_code_progress(struct jit_code *code)
{
	const struct jit_file *file = jit_files_current(&code->files);
	return (struct jit_progress){ .table = code->table, .fd = file->fd, .size = file->offset };
}

struct jit_place jit_code_find(struct jit_code *code, uint64_t pc, bool is_return, int64_t time)
{
	jit_code_catch_up(code, time);
	struct jit_entry *entry = jit_table_find(code->table, pc - is_return, time);
	struct jit_site key = { pc - is_return, entry, .epoch = epoch_of(code, time) };
	entry = if_named(entry);
	struct jit_site *site = table_row(&code->sites, table_intern(&code->sites, &key));
	if (!site->location) {
		site->location = add_location(code, key.address, frame_of(code, entry));
		if (!entry || key.epoch)
			g_array_append_vals(
				code->questions,
				&(struct open_question){ site->location, code->read_count, time },
				1);
	}
	enum jit_frame_kind kind = kind_of(entry, pc, is_return);
	return (struct jit_place){
		.location = site->location,
		.rule = kind == JIT_FRAME_NOT_BUILT
				? UNWIND_STACK_POINTER_RULE(CALL_PUSHED_SIZE / WORD_SIZE)
			: kind == JIT_FRAME_TRAMPOLINE ? UNWIND_STACK_POINTER_RULE(2)
						       : UNWIND_FRAME_POINTER_RULE,
		.method_slot = kind == JIT_FRAME_INTERPRETED ? HOTSPOT_METHOD_SLOT : 0,
	};
}

static char *read_method_name(struct jit_code *code, uint32_t tid, uint64_t method)
{
	if (!code->hotspot) {
		const struct jit_host *host = &code->settings->host;
		uint64_t bias = 0;
		const struct image_file *library =
			host->find_library(host->context, code->files.pid, HOTSPOT_LIBRARY, &bias);
		code->hotspot = hotspot_new(library, bias, tid);
	}
	return hotspot_name_method(code->hotspot, tid, method);
}

uint32_t jit_code_find_method(struct jit_code *code, uint32_t tid, uint64_t method, int64_t time)
{
	struct known_method *known = g_hash_table_lookup(code->methods, GSIZE_TO_POINTER(method));
	if (known && time - known->read_at < METHOD_LIFETIME)
		return known->location;
	g_autofree char *name = read_method_name(code, tid, method);
	if (name && (!known || !g_str_equal(name, known->name))) {
		known = g_new(struct known_method, 1);
		known->location = add_location(
			code, method,
			jit_names_add_frame(code->settings->profile, code->table, name));
		known->name = g_steal_pointer(&name);
		g_hash_table_insert(code->methods, GSIZE_TO_POINTER(method), known);
	}
	if (!known)
		return 0;
	known->read_at = time;
	return known->location;
}

void jit_code_describe(struct jit_code *code, struct walk_frame *frame, struct memory_view *stack,
		       uint32_t tid, int64_t time)
{
	const uint64_t *values = frame->registers.value;
	struct jit_place place = jit_code_find(code, values[REGISTER_PC], frame->is_return, time);
	uint64_t method;
	if (place.method_slot &&
	    memory_read(stack, values[REGISTER_FP] + place.method_slot, &method))
		place.location = jit_code_find_method(code, tid, method, time) ?: place.location;
	frame->id = place.location;
	/* The one word of such a frame may be the frame pointer. */
	bool has_pointer = place.rule.cfa_offset == 2 * WORD_SIZE &&
			   values[REGISTER_FP] == values[REGISTER_SP];
	frame->rule = has_pointer ? UNWIND_FRAME_POINTER_RULE : place.rule;
}
