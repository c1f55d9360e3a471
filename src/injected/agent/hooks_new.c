/*
 * The operators of jemalloc, tcmalloc and the standard C++ libraries mean the same as malloc() and
 * free(), so we call these in their place. Others are recorded when they call malloc(): we pass the
 * call on, and the recorder drops their frames.
 */
#include "injected/agent/hooks_new.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "injected/agent/heap.h"

#pragma weak _dl_find_object

/* clang-format off */
#define NEW_OPERATORS(X) \
	X(_Znwm, PLAIN) X(_ZnwmRKSt9nothrow_t, NOTHROW) \
	X(_Znam, PLAIN) X(_ZnamRKSt9nothrow_t, NOTHROW) \
	X(_ZnwmSt11align_val_t, ALIGNED) X(_ZnwmSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW) \
	X(_ZnamSt11align_val_t, ALIGNED) X(_ZnamSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)
#define DELETE_OPERATORS(X) \
	X(_ZdlPv, PLAIN) X(_ZdlPvm, PLAIN) X(_ZdlPvRKSt9nothrow_t, NOTHROW) \
	X(_ZdaPv, PLAIN) X(_ZdaPvm, PLAIN) X(_ZdaPvRKSt9nothrow_t, NOTHROW) \
	X(_ZdlPvSt11align_val_t, ALIGNED) X(_ZdlPvmSt11align_val_t, ALIGNED) \
	X(_ZdaPvSt11align_val_t, ALIGNED) X(_ZdaPvmSt11align_val_t, ALIGNED) \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW) \
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)
/* clang-format on */

enum form {
	PLAIN = 0,
	ALIGNED = 1 << 0,
	NOTHROW = 1 << 1,
};

/* Every form takes at most three words in registers, and ignores those that it does not have. */
typedef void *new_operator(size_t size, size_t second, size_t third);
typedef void delete_operator(void *block, size_t second, size_t third);

#define NUMBER(name, form) INDEX##name,
enum {
	NEW_OPERATORS(NUMBER) DELETE_OPERATORS(NUMBER) OPERATOR_COUNT
};

#define QUOTE(name, form) #name,
static const char *const names[] = { NEW_OPERATORS(QUOTE) DELETE_OPERATORS(QUOTE) };

static void *real[OPERATOR_COUNT];
static void *passed_on[OPERATOR_COUNT]; /* NULL where we stand in */
static bool is_prepared;

static bool is_hooked(const char *name)
{
	return range_holds(next_places()->agent, (uint64_t)dlsym(RTLD_DEFAULT, name));
}

static bool is_in_standard_library(void *function)
{
	struct dl_find_object found;
	if (_dl_find_object(function, &found))
		return false;
	const char *path = found.dlfo_link_map->l_name;
	return strstr(path, "/libstdc++.so") || strstr(path, "/libc++.so") ||
	       strstr(path, "/libc++abi.so");
}

/* Standard operators call one another, so a single one that is replaced can change them all. */
static bool are_all_standard(void)
{
	for (size_t i = 0; i < OPERATOR_COUNT; i++) {
		if (!real[i] || !is_in_standard_library(real[i]) || !is_hooked(names[i]))
			return false;
	}
	return is_hooked("malloc") && is_hooked("free");
}

void hooks_new_prepare(void)
{
	if (__atomic_load_n(&is_prepared, __ATOMIC_ACQUIRE))
		return;
	for (size_t i = 0; i < OPERATOR_COUNT && (!i || real[0]); i++)
		real[i] = next_find_optional(names[i]);
	/* A profile of time alone should show the library's operators. */
	bool stands_in = process.settings.features & AGENT_HEAP && are_all_standard();
	for (size_t i = 0; i < OPERATOR_COUNT && !stands_in; i++)
		passed_on[i] =
			range_holds(next_places()->allocator, (uint64_t)real[i]) ? NULL : real[i];
	__atomic_store_n(&is_prepared, true, __ATOMIC_RELEASE);
}

static inline void *target_of(size_t index)
{
	if (unlikely(!__atomic_load_n(&is_prepared, __ATOMIC_ACQUIRE)))
		hooks_new_prepare();
	return passed_on[index];
}

/* In a program without C++, it is in a library that only the caller sees. */
static new_operator *find_real_operator(size_t index, uint64_t caller)
{
	/* One operator jumps to another, and the caller is then we ourselves. */
	static void *latest;
	if (real[index])
		return real[index];
	void *function = next_find_for(names[index], caller)
				 ?: next_find_for(names[index], (uint64_t)latest);
	latest = function ?: latest;
	return function;
}

/* Only the real operator can run the program's new-handler and throw std::bad_alloc. */
static void *ask_real_operator(size_t index, enum form form, const size_t arguments[3],
			       const uint64_t *frame)
{
	new_operator *function = find_real_operator(index, frame[1]);
	if (!function && !(form & NOTHROW))
		abort();
	void *block = function ? function(arguments[0], arguments[1], arguments[2]) : NULL;
	if (block && real[index] && !heap_knows(block) && !sampling_skips(arguments[0]))
		heap_add(block, arguments[0], frame, BLOCK_IS_INITIALIZED);
	return block;
}

static __attribute__((noinline)) void *stand_in(size_t size, size_t second, size_t third,
						size_t index, enum form form)
{
	void *block;
	if (unlikely(form & ALIGNED))
		block = HEAP_ALLOCATE(size, 0, NEXT(memalign)(second, size));
	else
		block = HEAP_ALLOCATE(size, 0, next.malloc(size));
	return likely(block) ? block
			     : ask_real_operator(index, form, (size_t[]){ size, second, third },
						 THIS_FRAME);
}

static inline void *allocate(size_t size, size_t second, size_t third, size_t index, enum form form)
{
	new_operator *target = target_of(index);
	if (!target)
		return stand_in(size, second, third, index, form);
	if (form & ALIGNED || unlikely(!size))
		heap_expect_rounding(size, form & ALIGNED ? second : 1);
	return target(size, second, third);
}

static __attribute__((noinline)) void recorded_delete(void *block)
{
	heap_forget(block);
	next.free(block);
}

static inline void deallocate(void *block, size_t second, size_t third, size_t index)
{
	delete_operator *target = target_of(index);
	if (target)
		target(block, second, third);
	else if (heap_may_know(block))
		recorded_delete(block);
	else
		next.free(block);
}

#define DEFINE_NEW(name, form)                                           \
	EXPORT new_operator name;                                        \
	void *name(size_t size, size_t second, size_t third)             \
	{                                                                \
		return allocate(size, second, third, INDEX##name, form); \
	}
NEW_OPERATORS(DEFINE_NEW)

#define DEFINE_DELETE(name, form)                              \
	EXPORT delete_operator name;                           \
	void name(void *block, size_t second, size_t third)    \
	{                                                      \
		deallocate(block, second, third, INDEX##name); \
	}
DELETE_OPERATORS(DEFINE_DELETE)
