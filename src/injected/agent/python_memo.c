#include "injected/agent/small_frames.h"

#include "injected/agent/python_memo.h"

#include "injected/agent/hooks_python.h"
#include "injected/agent/thread.h"
#include "injected/python/code.h"

#define WAYS 4
#define SET_COUNT (PYTHON_MEMO_SIZE / sizeof(uint64_t) / WAYS)
/* An entry has a value in these bits, and in the others those of its key that choose no set. */
#define VALUE_MASK ((UINT64_C(1) << 26) - 1)
#define SITE_SEED UINT64_MAX

/* A thread that allocates has its own frames in order, which tracemalloc relies on too. */
PYTHON_INLINE bool python_read(void *memory, uint64_t address, void *bytes, size_t size)
{
	__builtin_memcpy(bytes, (const void *)address, size);
	return true;
}

static inline uint64_t *set_of(uint64_t key)
{
	return &process.python_memo[key % SET_COUNT * WAYS];
}

static inline uint32_t look_up(uint64_t key)
{
	const uint64_t *set = set_of(key);
	for (size_t i = 0; i < WAYS; i++) {
		uint64_t value = __atomic_load_n(&set[i], __ATOMIC_RELAXED) ^ (key & ~VALUE_MASK);
		if (value <= VALUE_MASK)
			return value;
	}
	return 0;
}

/* Nothing is kept until freed code is noticed. */
static void store(uint64_t key, uint32_t value)
{
	uint64_t *set = set_of(key);
	if (!process.python_code_type || value > VALUE_MASK)
		return;
	for (size_t i = WAYS; --i;)
		__atomic_store_n(&set[i], __atomic_load_n(&set[i - 1], __ATOMIC_RELAXED),
				 __ATOMIC_RELAXED);
	__atomic_store_n(set, (key & ~VALUE_MASK) | value, __ATOMIC_RELAXED);
}

/* Two steps for a frame, of which only the second waits for the hash so far. */
static inline uint64_t add_link(uint64_t hash, const struct python_link *link)
{
	uint64_t place = link->code ^ (uint64_t)*python_stamp_of(link->code) << 44;
	return python_mix(hash, python_mix(place, 0) + 2 * link->instruction + !!link->marker);
}

uint32_t python_memo_find_site(const struct python_link *link)
{
	return look_up(add_link(SITE_SEED, link));
}

void python_memo_add_site(const struct python_link *link, uint32_t site)
{
	store(add_link(SITE_SEED, link), site);
}

enum key_kind {
	KEY_OF_ADDRESSES,
	KEY_OF_SITES,
};

static inline uint64_t start_key(uint32_t node, enum key_kind kind)
{
	return python_mix(node, (uint64_t)kind << 32);
}

static inline uint64_t add_site(uint64_t hash, uint64_t site, uint64_t marker)
{
	return python_mix(hash, 2 * site + !!marker);
}

/* 0 if the frames are not in order, or if the memo lacks a site that is needed. */
static inline uint64_t key_of(uint32_t node, enum key_kind kind)
{
	const struct python_layout *layout = &process.python.layout;
	struct python_walk walk;
	struct python_link link;
	uint64_t hash = start_key(node, kind);
	python_enter_thread(NULL, layout, &walk, python_stack_known_state());
	for (size_t depth = 0; walk.frame && depth < PYTHON_MAX_DEPTH; depth++) {
		if (!python_step(NULL, layout, &walk, &link))
			return 0;
		if (kind == KEY_OF_ADDRESSES) {
			hash = add_link(hash, &link);
			continue;
		}
		uint32_t site = link.code ? python_memo_find_site(&link) : 0;
		if (link.code && !site)
			return 0;
		hash = add_site(hash, site, link.marker);
	}
	return hash;
}

static __attribute__((flatten, noinline)) uint32_t find_by_sites(uint32_t node,
								 uint64_t key_of_addresses)
{
	uint64_t key = key_of(node, KEY_OF_SITES);
	uint32_t merged = key ? look_up(key) : 0;
	if (merged)
		store(key_of_addresses, merged);
	return merged;
}

__attribute__((flatten)) uint32_t python_memo_find(uint32_t node)
{
	uint64_t key = key_of(node, KEY_OF_ADDRESSES);
	if (unlikely(!key))
		return 0;
	return look_up(key) ?: find_by_sites(node, key);
}

uint32_t python_memo_add(struct thread *thread, uint32_t node)
{
	struct python_frames *frames = &thread->walked.python;
	python_stack_read(frames, true);
	if (!frames->is_of_known_state)
		return walk_merge_memo(thread);
	uint64_t key = start_key(node, KEY_OF_SITES);
	for (size_t i = 0; i < frames->count; i++)
		key = add_site(key, frames->guests[i].id, frames->guests[i].marker);
	uint32_t merged = look_up(key);
	if (!merged)
		store(key, merged = walk_merge_memo(thread));
	return merged;
}
