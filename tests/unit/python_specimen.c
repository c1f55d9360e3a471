#include "python_specimen.h"

#include <string.h>

#include "runtimes/python/versions.h"

#define WORD sizeof(uint64_t)
#define FREE_THREADED_KIND (SPECIMEN_KINDS - 1)
#define LONGER_HEAD 16

const char *const specimen_functions[] = { "price", "total", "<module>" };
const char *const specimen_thread_names[] = { "MainThread", "a worker with a long name" };

struct maker {
	GByteArray *bytes;
	struct python_layout layout;
	size_t head;
	uint64_t builtin_type; /* passes for a string, an integer and a dict */
};

/* Those of 3.13 and later come from a table in the file, and so may be any. */
struct python_runtime python_specimen_runtime(unsigned kind)
{
	unsigned minor = PYTHON_FIRST_MINOR + MIN(kind, FREE_THREADED_KIND - 1);
	struct python_runtime runtime = { .address = SPECIMEN_ADDRESS };
	struct python_layout *layout = &runtime.layout;
	g_assert_true(
		python_layout_of(MIN(minor, PYTHON_FIRST_MINOR_WITH_TABLE - 1), NULL, layout));
	layout->minor = minor;
	if (minor >= PYTHON_FIRST_MINOR_WITH_TABLE)
		layout->cframe_previous = 0;
	if (kind != FREE_THREADED_KIND)
		return runtime;
	layout->frame_copy = 72;
	layout->code_copies = 144;
	uint16_t *moved[] = { &layout->object_type,	 &layout->bytes_size,
			      &layout->bytes_data,	 &layout->string_length,
			      &layout->string_state,	 &layout->string_ascii_data,
			      &layout->string_other_data };
	for (size_t i = 0; i < G_N_ELEMENTS(moved); i++)
		*moved[i] += LONGER_HEAD;
	return runtime;
}

static uint64_t allocate(struct maker *maker, size_t size)
{
	size_t start = maker->bytes->len;
	g_byte_array_set_size(maker->bytes, start + (size + WORD - 1) / WORD * WORD);
	memset(maker->bytes->data + start, 0, maker->bytes->len - start);
	return SPECIMEN_ADDRESS + start;
}

static void put_bytes(struct maker *maker, uint64_t address, const void *bytes, size_t size)
{
	memcpy(maker->bytes->data + (address - SPECIMEN_ADDRESS), bytes, size);
}

static void put(struct maker *maker, uint64_t address, uint64_t word)
{
	put_bytes(maker, address, &word, sizeof(word));
}

static uint64_t add_builtin(struct maker *maker, size_t size)
{
	uint64_t object = allocate(maker, size);
	put(maker, object + maker->layout.object_type, maker->builtin_type);
	return object;
}

static uint64_t add_string(struct maker *maker, const char *text)
{
	const struct python_layout *layout = &maker->layout;
	uint64_t string = add_builtin(maker, layout->string_ascii_data + strlen(text) + 1);
	put(maker, string + layout->string_length, strlen(text));
	/* One byte for a character, compact, ASCII. */
	put(maker, string + layout->string_state, (1 | 8 | 16) << layout->string_kind_shift);
	put_bytes(maker, string + layout->string_ascii_data, text, strlen(text));
	return string;
}

static uint64_t add_integer(struct maker *maker, uint32_t digit)
{
	uint64_t integer = add_builtin(maker, maker->head + 2 * WORD);
	put(maker, integer + maker->head, maker->layout.minor >= 12 ? 8 : 1);
	put(maker, integer + maker->head + WORD, digit);
	return integer;
}

struct item {
	uint64_t key;
	uint64_t value;
};

/* With an index of eight bytes, which stays empty. */
static uint64_t add_keys(struct maker *maker, const struct item *items, size_t count,
			 bool has_only_strings)
{
	bool is_old = maker->layout.minor < 11;
	size_t head = is_old ? 40 : 32, stride = (is_old || !has_only_strings ? 3 : 2) * WORD;
	uint64_t keys = allocate(maker, head + WORD + count * stride);
	put(maker, keys + WORD, is_old ? 8 : 3 | 3 << 8 | has_only_strings << 16);
	put(maker, keys + head - WORD, count);
	for (size_t i = 0; i < count; i++)
		put_bytes(maker, keys + head + WORD + (i + 1) * stride - sizeof(*items), &items[i],
			  sizeof(*items));
	return keys;
}

static uint64_t add_dict(struct maker *maker, const struct item *items, size_t count,
			 bool has_only_strings)
{
	uint64_t dict = add_builtin(maker, maker->head + 4 * WORD);
	put(maker, dict + maker->head + 2 * WORD, add_keys(maker, items, count, has_only_strings));
	return dict;
}

/* The first has a dict, and the other the values that stand in for one. */
static uint64_t add_thread_object(struct maker *maker, uint64_t type, size_t index)
{
	unsigned minor = maker->layout.minor;
	const struct item items[] = {
		{ add_string(maker, "_name"), add_string(maker, specimen_thread_names[index]) },
		{ add_string(maker, "_native_id"), add_integer(maker, SPECIMEN_FIRST_TID + index) },
	};
	uint64_t object = allocate(maker, maker->head + 7 * WORD) + 4 * WORD;
	uint64_t body = object + maker->head;
	put(maker, object + maker->layout.object_type, type);
	if (minor < 11 || !index) {
		uint64_t slot =
			minor < 11 ? body : object - (maker->head > 2 * WORD ? 1 : 3) * WORD;
		put(maker, slot, add_dict(maker, items, 2, true));
		return object;
	}
	put(maker, type + maker->head + (minor == 11 ? 856 : 864), add_keys(maker, items, 2, true));
	put(maker, body, 0x01010202); /* the capacity, the size, inline, valid */
	put(maker, body + WORD, items[0].value);
	put(maker, body + 2 * WORD, items[1].value);
	if (minor == 11)
		put(maker, object - 4 * WORD, body + WORD);
	else if (minor == 12)
		put(maker, object - 3 * WORD, body + WORD - 1);
	return object;
}

static uint64_t add_modules(struct maker *maker)
{
	uint64_t type = allocate(maker, maker->head + 872), fields = type + maker->head;
	put(maker, fields + 8, add_string(maker, "Thread") + maker->layout.string_ascii_data);
	put(maker, fields + 16, maker->head);
	put(maker, fields + 152, 1 << 2 | 1 << 4); /* inline values, a managed dict */
	put(maker, fields + 272, maker->head);
	struct item active[SPECIMEN_THREADS];
	for (size_t i = 0; i < SPECIMEN_THREADS; i++) {
		uint64_t descriptor = i ? allocate(maker, WORD) : SPECIMEN_THREAD_ID;
		put(maker, descriptor, descriptor);
		active[i].key = add_integer(maker, descriptor);
		active[i].value = add_thread_object(maker, type, i);
	}
	struct item global = { .key = add_string(maker, "_active") };
	global.value = add_dict(maker, active, SPECIMEN_THREADS, false);
	uint64_t module = allocate(maker, maker->head + WORD);
	put(maker, module + maker->head, add_dict(maker, &global, 1, true));
	const struct item modules[] = { { add_string(maker, "sys"), 0 },
					{ add_string(maker, "threading"), module } };
	return add_dict(maker, modules, 2, true);
}

/* Its first instructions are on the line after its first. */
static uint64_t add_code(struct maker *maker, size_t index)
{
	const struct python_layout *layout = &maker->layout;
	const char *table = layout->minor == 9	  ? "\x00\x01"
			    : layout->minor == 10 ? "\x10\x01"
						  : "\xef\x02";
	uint64_t lines = allocate(maker, layout->bytes_data + 2);
	put(maker, lines + layout->bytes_size, 2);
	put_bytes(maker, lines + layout->bytes_data, table, 2);
	uint64_t code = allocate(maker, 20 * WORD);
	put(maker, code + layout->code_first_line, 10 * (index + 1));
	put(maker, code + layout->code_name, add_string(maker, specimen_functions[index]));
	put(maker, code + layout->code_file, add_string(maker, SPECIMEN_FILE));
	put(maker, code + layout->code_lines, lines);
	return code;
}

/* One call of the evaluator runs them all. Returns what a thread's state points to. */
static uint64_t add_frames(struct maker *maker, uint64_t last_cframe)
{
	const struct python_layout *layout = &maker->layout;
	uint64_t frame = 0;
	if (layout->minor >= 12) {
		frame = allocate(maker, 14 * WORD);
		put(maker, frame + layout->frame_owner, 3);
	}
	for (size_t i = SPECIMEN_FRAMES; i--;) {
		uint64_t caller = frame, code = add_code(maker, i);
		frame = allocate(maker, 14 * WORD);
		put(maker, frame + layout->frame_previous, caller);
		put(maker, frame + layout->frame_code, code);
		put(maker, frame + layout->frame_instruction,
		    2 + (layout->code_bytecode ? code + layout->code_bytecode : 0));
		if (layout->minor == 11 && !caller)
			put(maker, frame + layout->frame_owner, 1);
	}
	if (!layout->cframe_previous)
		return frame;
	uint64_t cframe = allocate(maker, 3 * WORD);
	put(maker, cframe + layout->cframe_frame, frame);
	put(maker, cframe + layout->cframe_previous, last_cframe);
	return cframe;
}

GByteArray *python_specimen_new(unsigned kind)
{
	struct maker maker = { .bytes = g_byte_array_new(),
			       .layout = python_specimen_runtime(kind).layout };
	const struct python_layout *layout = &maker.layout;
	maker.head = layout->object_type + WORD;
	uint64_t runtime = allocate(&maker, SPECIMEN_THREAD_ID + WORD - SPECIMEN_ADDRESS);
	maker.builtin_type = allocate(&maker, maker.head + 160);
	put(&maker, maker.builtin_type + maker.head + 152, 1 << 24 | 1 << 28 | 1 << 29);
	uint64_t interpreter = allocate(&maker, layout->interpreter_modules + WORD);
	uint64_t thread = allocate(&maker, layout->thread_id + 4 * WORD);
	put(&maker, runtime + layout->runtime_interpreters, interpreter);
	put(&maker, interpreter + layout->interpreter_threads, thread);
	put(&maker, interpreter + layout->interpreter_modules, add_modules(&maker));
	put(&maker, thread + layout->thread_interpreter, interpreter);
	put(&maker, thread + layout->thread_id, SPECIMEN_THREAD_ID);
	put(&maker, thread + layout->thread_frame,
	    add_frames(&maker, thread + layout->thread_id + WORD));
	return maker.bytes;
}

static bool read_bytes(const struct python_memory *memory, uint64_t address, void *bytes,
		       size_t size)
{
	const GByteArray *all = memory->context;
	uint64_t at = address - SPECIMEN_ADDRESS;
	if (at > all->len || size > all->len - at)
		return false;
	memcpy(bytes, all->data + at, size);
	return true;
}

struct python_memory python_specimen_memory(GByteArray *bytes)
{
	return (struct python_memory){ .read_copy = read_bytes, .context = bytes };
}
