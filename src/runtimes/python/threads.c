#include "runtimes/python/threads.h"

#include "runtimes/python/machine_code.h"

#include <string.h>

#include "injected/python/code.h"

#define WORD sizeof(uint64_t)
#define CONFIRMATIONS 8
/* Threads enter the dict in about the order of their births, and may change their names at once. */
#define KNOWN_THREADS_REVISITED 4
#define MAX_INTERPRETERS 256
#define MAX_TID (1 << 22)
#define DIGIT_BITS 30

/* Offsets from the end of an object's head, which is longer in a free-threaded build. */
enum {
	MODULE_DICT = 0,
	INTEGER_SIZE = 0,
	INTEGER_DIGITS = 8,
	DICT_KEYS = 16,
	DICT_VALUES = 24,
	TYPE_NAME = 8,
	TYPE_SIZE = 16,
	TYPE_FLAGS = 152,
	TYPE_DICT_OFFSET = 272,
};

enum {
	HAS_INLINE_VALUES = 1 << 2,
	HAS_MANAGED_DICT = 1 << 4,
	IS_INTEGER = 1 << 24,
	IS_STRING = 1 << 28,
	IS_DICT = 1 << 29,
};

/* The heads of a dict's keys, up to 3.10 and from 3.11. An index follows, and then the entries. */
struct old_keys {
	uint64_t references, slot_count, lookup, usable, entry_count;
};

struct new_keys {
	uint64_t references;
	uint8_t log_slot_count, log_index_size, has_only_strings;
	uint32_t version;
	uint64_t usable, entry_count;
};

/* From 3.13 on, this comes before values that lie apart from their keys. */
struct values_head {
	_Alignas(WORD) uint8_t capacity;
	uint8_t size, is_inline, is_valid;
};

/* Where the keys and values of a dict or of an object's attributes are. */
struct entries {
	uint64_t keys;
	uint64_t key_stride;
	uint64_t values;
	uint64_t value_stride;
	uint32_t count;
};

struct search {
	struct python_threads *threads;
	struct python_memory *memory;
	const struct python_layout *layout;
	uint64_t head_size;
};

static const char *const key_texts[PYTHON_KEY_COUNT] = { "threading", "_active", "_name",
							 "_native_id" };

static bool is_exhausted(const struct search *search)
{
	return search->threads->read_count >= PYTHON_THREADS_MAX_READS;
}

PYTHON_INLINE bool python_read(void *memory, uint64_t address, void *bytes, size_t size)
{
	struct search *search = memory;
	if (is_exhausted(search))
		return false;
	search->threads->read_count++;
	return python_memory_read(search->memory, address, bytes, size);
}

static uint64_t field_of(struct search *search, uint64_t object, uint64_t offset)
{
	return python_word(search, object, search->head_size + offset);
}

static uint64_t type_of(struct search *search, uint64_t object)
{
	return python_word(search, object, search->layout->object_type);
}

static bool has_flag(struct search *search, uint64_t object, uint64_t flag)
{
	return field_of(search, type_of(search, object), TYPE_FLAGS) & flag;
}

static bool has_bytes(struct search *search, uint64_t address, const char *text)
{
	char found[16];
	size_t size = MIN(strlen(text) + 1, sizeof(found));
	return python_read(search, address, found, size) && !memcmp(found, text, size);
}

/* 0 unless it is positive and has at most two digits. */
static uint64_t read_integer(struct search *search, uint64_t object)
{
	uint64_t size =
		has_flag(search, object, IS_INTEGER) ? field_of(search, object, INTEGER_SIZE) : 0;
	/* The sign is in the lowest bits. */
	if (search->layout->minor >= 12)
		size = size & 3 ? 0 : size >> 3;
	uint32_t digits[2] = { 0 };
	if (!size || size > G_N_ELEMENTS(digits) ||
	    !python_read(search, object + search->head_size + INTEGER_DIGITS, digits,
			 size * sizeof(*digits)))
		return 0;
	return (uint64_t)digits[1] << DIGIT_BITS | digits[0];
}

/* NULL if it is empty or no string. */
static char *read_text(struct search *search, uint64_t object)
{
	struct python_bytes part;
	uint8_t bytes[PYTHON_MAX_THREAD_NAME * sizeof(gunichar)];
	python_find_string(search, search->layout, object, &part);
	part.size = MIN(part.size, PYTHON_MAX_THREAD_NAME * part.width);
	if (!part.size || !has_flag(search, object, IS_STRING) ||
	    !python_read(search, part.address, bytes, part.size))
		return NULL;
	g_autofree char *text = python_codes_text(&part, bytes);
	return *text ? g_steal_pointer(&text) : NULL;
}

static struct entries read_keys(struct search *search, uint64_t keys)
{
	struct entries entries = { .key_stride = 3 * WORD };
	struct old_keys old;
	struct new_keys new;
	if (search->layout->minor < 11 && python_read(search, keys, &old, sizeof(old))) {
		uint64_t width = old.slot_count <= UINT8_MAX	? 1
				 : old.slot_count <= UINT16_MAX ? 2
								: 4;
		entries.keys = keys + sizeof(old) + old.slot_count * width + WORD;
		entries.count = MIN(old.entry_count, UINT32_MAX);
	} else if (search->layout->minor >= 11 && python_read(search, keys, &new, sizeof(new))) {
		uint64_t hash_size = new.has_only_strings ? 0 : WORD;
		entries.keys =
			keys + sizeof(new) + (UINT64_C(1) << new.log_index_size % 64) + hash_size;
		entries.key_stride = hash_size + 2 * WORD;
		entries.count = MIN(new.entry_count, UINT32_MAX);
	}
	entries.values = entries.keys + WORD;
	entries.value_stride = entries.key_stride;
	return entries;
}

/* `values` is 0 unless the keys are shared among the objects of a class. */
static struct entries read_entries(struct search *search, uint64_t keys, uint64_t values)
{
	struct entries entries = read_keys(search, keys);
	if (!values)
		return entries;
	entries.values = values;
	entries.value_stride = WORD;
	if (search->layout->minor >= 13) {
		struct values_head head;
		bool is_valid = python_read(search, values, &head, sizeof(head)) &&
				(head.is_valid || !head.is_inline);
		entries.count = is_valid ? MIN(entries.count, head.capacity) : 0;
		entries.values += sizeof(head);
	}
	return entries;
}

static struct entries read_dict(struct search *search, uint64_t dict)
{
	if (!has_flag(search, dict, IS_DICT))
		return (struct entries){ 0 };
	uint64_t keys = field_of(search, dict, DICT_KEYS);
	return read_entries(search, keys, field_of(search, dict, DICT_VALUES));
}

static uint64_t shared_keys_of(struct search *search, uint64_t type)
{
	unsigned minor = search->layout->minor;
	return field_of(search, type, minor == 11 ? 856 : minor < 15 ? 864 : 872);
}

/* From 3.11 on an object has no dict until somebody asks for it. The pointers lie before it. */
static struct entries read_attributes(struct search *search, uint64_t object, uint64_t type)
{
	unsigned minor = search->layout->minor;
	if (minor < 11)
		return read_dict(search, python_word(search, object,
						     field_of(search, type, TYPE_DICT_OFFSET)));
	uint64_t flags = field_of(search, type, TYPE_FLAGS);
	if (!(flags & HAS_MANAGED_DICT))
		return (struct entries){ 0 };
	bool is_free_threaded = search->head_size > 2 * WORD;
	uint64_t dict = python_word(search, object, is_free_threaded ? -WORD : -3 * WORD);
	uint64_t values = 0;
	if (minor == 11 && !dict)
		values = python_word(search, object, -4 * WORD);
	else if (minor == 12 && dict % 2)
		values = dict + 1;
	else if (minor >= 13 && !dict && flags & HAS_INLINE_VALUES)
		values = object + field_of(search, type, TYPE_SIZE);
	return values ? read_entries(search, shared_keys_of(search, type), values)
		      : read_dict(search, dict);
}

static uint64_t key_at(struct search *search, const struct entries *entries, uint32_t index)
{
	return python_word(search, entries->keys, index * entries->key_stride);
}

static bool is_key(struct search *search, uint64_t string, const char *text)
{
	return python_word(search, string, search->layout->string_length) == strlen(text) &&
	       has_bytes(search, string + search->layout->string_ascii_data, text);
}

/* The address of the word that holds the key's value, or 0. */
static uint64_t find_slot(struct search *search, struct entries entries, enum python_key key)
{
	uint32_t *place = &search->threads->places[key];
	for (uint32_t i = 0; i < entries.count && !is_exhausted(search); i++) {
		uint32_t index = ((uint64_t)*place + i) % entries.count;
		if (is_key(search, key_at(search, &entries, index), key_texts[key])) {
			*place = index;
			return entries.values + index * entries.value_stride;
		}
	}
	return 0;
}

static uint64_t find_value(struct search *search, struct entries entries, enum python_key key)
{
	return python_word(search, find_slot(search, entries, key), 0);
}

/* The main interpreter is the last in the list. */
static struct entries find_active(struct search *search, uint64_t runtime)
{
	const struct python_layout *layout = search->layout;
	uint64_t interpreter = 0;
	uint64_t next = python_word(search, runtime, layout->runtime_interpreters);
	for (size_t i = 0; next && i < MAX_INTERPRETERS; i++) {
		interpreter = next;
		next = python_word(search, interpreter, layout->interpreter_next);
	}
	uint64_t modules = python_word(search, interpreter, layout->interpreter_modules);
	uint64_t module = find_value(search, read_dict(search, modules), PYTHON_KEY_THREADING);
	struct entries globals = read_dict(search, field_of(search, module, MODULE_DICT));
	return read_dict(search, find_value(search, globals, PYTHON_KEY_ACTIVE));
}

/* The slots through which a thread's name was reached, and what they held. */
struct named_thread {
	uint64_t object_slot;
	uint64_t object;
	uint64_t tid_slot;
	uint64_t name_slot;
	uint64_t tid;
};

/* It starts with its own address, but for glibc's on AArch64. */
static bool is_descriptor(struct search *search, uint64_t address, uint64_t tid)
{
	return python_word(search, address, 0) == address ||
	       (uint32_t)python_word(search, address, python_tid_offsets[0]) == tid;
}

/*
 * A real thread's key is its descriptor. Libraries such as gevent enter other things. Python also
 * makes up objects for threads that it did not start.
 */
static bool find_thread(struct search *search, const struct entries *active, uint32_t index,
			uint32_t first_tid, struct named_thread *thread)
{
	thread->object_slot = active->values + index * active->value_stride;
	thread->object = python_word(search, thread->object_slot, 0);
	uint64_t key = thread->object ? read_integer(search, key_at(search, active, index)) : 0;
	if (!key)
		return false;
	uint64_t type = type_of(search, thread->object);
	struct entries attributes = read_attributes(search, thread->object, type);
	thread->name_slot = find_slot(search, attributes, PYTHON_KEY_NAME);
	thread->tid_slot = find_slot(search, attributes, PYTHON_KEY_NATIVE_ID);
	thread->tid = read_integer(search, python_word(search, thread->tid_slot, 0));
	uint64_t class_name = field_of(search, type, TYPE_NAME);
	return thread->tid && thread->tid <= MAX_TID && is_descriptor(search, key, thread->tid) &&
	       !has_bytes(search, class_name, "_DummyThread") &&
	       (thread->tid == first_tid || !has_bytes(search, class_name, "_MainThread"));
}

static char *read_name(struct search *search, const struct named_thread *thread)
{
	return read_text(search, python_word(search, thread->name_slot, 0));
}

static bool stands_still(struct search *search, const struct named_thread *thread, const char *name)
{
	for (size_t i = 0; i < CONFIRMATIONS; i++) {
		g_autofree char *again = read_name(search, thread);
		if (g_strcmp0(again, name))
			return false;
	}
	return read_integer(search, python_word(search, thread->tid_slot, 0)) == thread->tid &&
	       python_word(search, thread->object_slot, 0) == thread->object;
}

static GHashTable *new_names(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void python_threads_deinit(struct python_threads *threads)
{
	g_clear_pointer(&threads->names, g_hash_table_unref);
}

GHashTable *python_threads_search(struct python_threads *threads, struct python_memory *memory,
				  const struct python_runtime *runtime, uint32_t first_tid,
				  bool only_new)
{
	struct search search = { .threads = threads,
				 .memory = memory,
				 .layout = &runtime->layout,
				 .head_size = runtime->layout.object_type + WORD };
	threads->read_count = 0;
	g_autoptr(GHashTable) earlier = threads->names ?: new_names();
	threads->names = only_new ? g_hash_table_ref(earlier) : new_names();
	GHashTable *found = new_names();
	struct entries active = find_active(&search, runtime->address);
	size_t known_count = 0;
	for (uint32_t i = active.count; i-- && !is_exhausted(&search);) {
		struct named_thread thread;
		if (!find_thread(&search, &active, i, first_tid, &thread))
			continue;
		void *tid = GUINT_TO_POINTER(thread.tid);
		g_autofree char *name = read_name(&search, &thread);
		bool is_known = !g_strcmp0(name, g_hash_table_lookup(earlier, tid));
		if (!name || !(is_known || stands_still(&search, &thread, name)))
			continue;
		g_hash_table_insert(threads->names, tid, g_strdup(name));
		g_hash_table_insert(found, tid, g_steal_pointer(&name));
		if (only_new && is_known && ++known_count == KNOWN_THREADS_REVISITED)
			break;
	}
	return found;
}
