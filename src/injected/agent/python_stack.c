#include "injected/agent/python_stack.h"

#include <string.h>
#include <sys/uio.h>

#include "injected/agent/hooks_python.h"
#include "injected/agent/python.h"
#include "injected/agent/python_memo.h"
#include "injected/agent/thread.h"
#include "injected/python/code.h"

#define PROBED_PAGES 32
/* On each side of a word, so that one copy has all that a search needs of a thread's state. */
#define COPY_REACH 192
/* From a thread's id in its descriptor to where it keeps values under pthread keys. */
#define GLIBC_KEYS_START 0x40
#define GLIBC_KEYS_END 0x240
#define MUSL_KEYS_POINTER 0x50
#define MUSL_KEYS_SIZE 1024
#define MUSL_DESCRIPTOR_SIZE 256
#define VARIABLES_SIZE 1024 /* the first of its thread-local ones */
#define FIRST_MINOR_WITHOUT_KEY 15

enum read_mode {
	READ_PROBED, /* the address may be wrong, but nobody frees what it leads to */
	READ_TRUSTED,
	READ_COPIED, /* another thread can unmap it at any time, even just after a probe */
};

struct own_memory {
	enum read_mode mode;
	uint64_t pages[PROBED_PAGES]; /* found readable during this walk */
	struct address_range copied;
	uint8_t copy[2 * COPY_REACH];
};

static bool can_read(struct own_memory *memory, uint64_t address, size_t size)
{
	for (uint64_t page = page_start(address);
	     page - page_start(address) < page_offset(address) + size; page += PAGE_SIZE) {
		uint64_t *known = &memory->pages[page / PAGE_SIZE % PROBED_PAGES];
		if (!page || (*known != page && !system_can_read(page)))
			return false;
		*known = page;
	}
	return true;
}

/* Where a sandbox forbids the kernel's copy, a probe has to do. */
static bool read_copy(struct own_memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct address_range *copied = &memory->copied;
	if (!range_holds(*copied, address) || size > copied->end - address) {
		uint64_t offset = page_offset(address);
		uint64_t start = address - (offset < COPY_REACH ? offset : COPY_REACH);
		uint64_t wanted =
			address - start +
			(PAGE_SIZE - offset < COPY_REACH ? PAGE_SIZE - offset : COPY_REACH);
		long result = system_call(process_vm_readv, local.thread->tid,
					  (&(struct iovec){ memory->copy, wanted }), 1,
					  (&(struct iovec){ (void *)start, wanted }), 1);
		*copied = (struct address_range){ start, start + (result > 0 ? result : 0) };
		if (result < 0 && result != -EFAULT && can_read(memory, address, size)) {
			memcpy(bytes, (const void *)address, size);
			return true;
		}
		if (!range_holds(*copied, address) || size > copied->end - address)
			return false;
	}
	memcpy(bytes, memory->copy + (address - copied->start), size);
	return true;
}

PYTHON_INLINE bool python_read(void *memory, uint64_t address, void *bytes, size_t size)
{
	enum read_mode mode = ((struct own_memory *)memory)->mode;
	if (mode == READ_COPIED)
		return read_copy(memory, address, bytes, size);
	if (mode == READ_PROBED && !can_read(memory, address, size))
		return false;
	__builtin_memcpy(bytes, (const void *)address, size);
	return true;
}

/* 0 once any of its places has changed. */
static uint64_t unchanged_state(const struct python_variable *known)
{
	for (size_t i = 0; i < known->place_count; i++) {
		if (known->words[known->places[i]] != known->state)
			return 0;
	}
	return known->state;
}

uint64_t python_stack_known_state(void)
{
	const struct python_variable *known = &local.python_state;
	uint64_t state = unchanged_state(known);
	return state && known->era == process.python_era && !python_is_ending() ? state : 0;
}

/* The calling thread's words among which Python has its own. */
static struct address_range find_variables(struct own_memory *memory)
{
	uint64_t descriptor = thread_descriptor();
	uint64_t id = local.thread->id_address;
	if (process.python.layout.minor >= FIRST_MINOR_WITHOUT_KEY)
		return thread_first_variables(descriptor, VARIABLES_SIZE);
	if (labs((long)(id - descriptor)) >= MUSL_DESCRIPTOR_SIZE)
		return (struct address_range){ id + GLIBC_KEYS_START, id + GLIBC_KEYS_END };
	uint64_t keys = python_word(memory, id, MUSL_KEYS_POINTER);
	return (struct address_range){ keys, keys + MUSL_KEYS_SIZE };
}

/*
 * Python keeps a thread's state under a pthread key or in a thread-local variable, and clears that
 * before it frees the state. Finding the word by its value spares reading the code that uses it.
 * Extensions keep copies that can outlive the state and look the same, so all are watched.
 */
static bool remember_state(struct own_memory *memory, uint64_t state)
{
	struct address_range range = find_variables(memory);
	size_t size = range.end - range.start;
	struct python_variable found = { .words = (const uint64_t *)range.start,
					 .era = process.python_era };
	for (size_t i = can_read(memory, range.start, size) ? size / sizeof(state) : 0; i--;) {
		if (found.words[i] != state || &found.words[i] == &local.python_state.state)
			continue;
		if (found.place_count == PYTHON_MAX_PLACES)
			return false;
		found.places[found.place_count++] = i;
	}
	if (!found.place_count)
		return false;
	/* The handler of a timer's signal reads this too. */
	local.python_state.words = found.words;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	found.state = state;
	local.python_state = found;
	return true;
}

static bool log_bytes(const struct python_bytes *part)
{
	struct agent_bytes_record record;
	for (size_t done = 0; done < part->size; done += record.size) {
		record.size = part->size - done < sizeof(record.bytes) ? part->size - done
								       : sizeof(record.bytes);
		memcpy(record.bytes, (const char *)part->address + done, record.size);
		if (!process_log(RECORD_BYTES, &record,
				 offsetof(struct agent_bytes_record, bytes[record.size]), NULL))
			return false;
	}
	return true;
}

/* With the lock held, here and in the next. 0 if the log is full. */
static uint32_t intern_code(const struct python_code *code, uint64_t fingerprint)
{
	uint32_t number = key_map_find(&process.python_sites, fingerprint);
	if (number)
		return number;
	for (size_t i = 0; i < PYTHON_PART_COUNT; i++) {
		if (!log_bytes(&code->parts[i]))
			return 0;
	}
	number =
		process_log(RECORD_PYTHON_CODE, &(struct agent_python_code_record){ .code = *code },
			    sizeof(struct agent_python_code_record), NULL);
	return number && key_map_set(&process.python_sites, fingerprint, number) ? number : 0;
}

static uint32_t intern_site(const struct python_code *code, uint64_t fingerprint, uint32_t offset,
			    uint64_t key)
{
	uint32_t site = key_map_find(&process.python_sites, key);
	uint64_t number = site ? 0 : intern_code(code, fingerprint);
	if (!number)
		return site;
	struct agent_site_record record = { .offset = number << 32 | offset,
					    .file = SITE_OF_PYTHON };
	site = process_log(RECORD_SITE, &record, sizeof(record), NULL);
	if (site)
		key_map_set(&process.python_sites, key, site);
	return site;
}

struct reader {
	struct own_memory memory;
	struct python_walk walk;
	struct python_code code; /* of `walk.last_code` */
	bool is_in_hook;
	bool is_log_full;
};

static bool read_code(struct reader *reader, uint64_t address)
{
	struct python_walk *walk = &reader->walk;
	if (address == walk->last_code)
		return true;
	walk->last_code = 0;
	if (!python_find_code(&reader->memory, &process.python.layout, address, &reader->code) ||
	    !(walk->last_fingerprint = python_fingerprint(&reader->memory, walk, &reader->code)))
		return false;
	walk->last_code = address;
	return true;
}

static bool can_read_code(struct reader *reader)
{
	const struct python_bytes *part = reader->code.parts, *end = part + PYTHON_PART_COUNT;
	while (part < end && can_read(&reader->memory, part->address, part->size))
		part++;
	return part == end;
}

/* 0 if the frame has no code, or the log is full. */
static uint32_t find_site(struct reader *reader, const struct python_link *link)
{
	uint32_t site = reader->is_in_hook ? python_memo_find_site(link) : 0;
	if (site || !read_code(reader, link->code))
		return site;
	uint32_t offset = python_offset(&reader->memory, &process.python.layout, link);
	uint64_t fingerprint = reader->walk.last_fingerprint;
	/* A fingerprint is odd. */
	uint64_t key = python_mix(fingerprint, (uint64_t)offset << 1) << 1 ?: 2;
	site = key_map_find(&process.python_sites, key);
	if (!site && can_read_code(reader)) {
		process_lock();
		site = intern_site(&reader->code, fingerprint, offset, key);
		process_unlock();
		reader->is_log_full |= !site;
	}
	if (site && reader->is_in_hook)
		python_memo_add_site(link, site);
	return site;
}

/* From then on the memo may keep what depends on the addresses of code. */
static void watch_for_freed_code(struct reader *reader)
{
	if (!hooks_python_are_installed()) {
		process_lock();
		hooks_python_install();
		process_unlock();
	}
	if (!process.python_code_type && hooks_python_are_installed())
		__atomic_store_n(&process.python_code_type,
				 python_word(&reader->memory, reader->walk.last_code,
					     process.python.layout.object_type),
				 __ATOMIC_RELEASE);
}

static bool find_frame(struct reader *reader)
{
	reader->memory.mode = READ_COPIED;
	bool is_found = python_find_frame(&reader->memory, &process.python.layout, &reader->walk);
	reader->memory.mode = READ_PROBED;
	return is_found;
}

static void read_frame(struct reader *reader, struct python_frames *frames)
{
	const struct python_layout *layout = &process.python.layout;
	struct python_link link = { 0 };
	struct python_guest_frame *guest = &frames->guests[frames->count++];
	/* A search can end at a state that another thread has freed. */
	if (reader->is_in_hook && reader->walk.thread == python_stack_known_state())
		reader->memory.mode = READ_TRUSTED;
	bool is_sound = python_step(&reader->memory, layout, &reader->walk, &link);
	reader->memory.mode = READ_PROBED;
	/* Greenlet unlinks the markers before it saves a stack. A hook meets no half-made frame. */
	is_sound |= reader->is_in_hook && link.code && !link.marker && !reader->walk.frame;
	if (is_sound)
		*guest = (struct python_guest_frame){ link.marker,
						      .id = link.code ? find_site(reader, &link)
								      : 0 };
	if (is_sound && (guest->id || !link.code))
		return;
	frames->count = 0;
	python_recover(&reader->memory, layout, &reader->walk);
}

void python_stack_read(struct python_frames *frames, bool is_in_hook)
{
	struct reader reader = { .is_in_hook = is_in_hook };
	struct python_walk *walk = &reader.walk;
	uint64_t descriptor = thread_descriptor();
	*frames = (struct python_frames){ .guests = frames->guests };
	if (!descriptor)
		return;
	/* A signal can come just after the interpreter's library has been unmapped. */
	uint64_t known =
		is_in_hook ? python_stack_known_state() : unchanged_state(&local.python_state);
	/* Other threads change the lists, but neither this one's state nor its interpreter. */
	reader.memory.mode = is_in_hook && known ? READ_TRUSTED : READ_COPIED;
	python_start(&reader.memory, &process.python, walk, descriptor, known);
	uint64_t state = 0;
	bool has_one_state = true;
	while (find_frame(&reader) && frames->count < PYTHON_MAX_DEPTH) {
		if (!frames->guests &&
		    !(frames->guests = process_map(PYTHON_MAX_DEPTH * sizeof(*frames->guests))))
			return;
		state = state ?: walk->thread;
		has_one_state &= state == walk->thread;
		read_frame(&reader, frames);
	}
	if (walk->status == PYTHON_IS_BROKEN || reader.is_log_full)
		frames->count = 0;
	if (state && state != known && !python_is_ending() && remember_state(&reader.memory, state))
		known = state;
	if (is_in_hook && (state || can_read(&reader.memory, process.python.address, WORD_SIZE)))
		watch_for_freed_code(&reader);
	frames->is_too_deep = frames->count == PYTHON_MAX_DEPTH;
	frames->is_of_known_state =
		walk->status != PYTHON_IS_BROKEN && has_one_state && (!state || state == known);
}
