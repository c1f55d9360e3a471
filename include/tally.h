/*
 * Lets a program talk to Tally. Copy this file into your project: there is nothing to link (before
 * glibc 2.34, add -ldl), and without Tally a call costs about a nanosecond. C and C++.
 *
 *	tally_mark(name)		names this moment
 *	tally_span_begin(name)		times what this thread does from here...
 *	tally_span_end()		...to here; spans nest
 *	TALLY_SPAN(name);		times the rest of the block
 *	tally_pool_alloc(block, size)	tells `tally heap` of a pool's block
 *	tally_pool_free(block)
 *
 * Names are copied. Identifiers that end in an underscore are not for programs.
 * SPDX-License-Identifier: MIT
 */
#ifndef TALLY_H
#define TALLY_H

#include <dlfcn.h>
#include <stddef.h>

#define TALLY_INLINE_ static __inline__ __attribute__((__unused__))

#if (defined(__x86_64__) || defined(__AARCH64EL__)) && defined(__LP64__) && defined(__linux__)

/*
 * Spans and marks go into a log, which the recorder reads. Writing takes no lock and no system
 * call, and drops what does not fit. An open span is a slot, found by its thread and depth, so
 * nothing is thread-local and a fork starts with none. A finished one is a record in a ring.
 *
 * Each program or library has an anchor, announced by an ELF note, which leads to the one in use.
 * That has a small log of its own. The first calls go there in any case, since a recorder needs a
 * moment to find it and turn it on. A recorder that knows of the program in advance hands over a
 * shared log, which outlasts a crash.
 *
 * A recorder's write may land at any later time, and a library's memory may be in other use by
 * then. So libraries use an anchor in a mapping of its own, one for the process, which never goes.
 */
#define TALLY_VARIABLE_ "TALLY_SPANS"	  /* "PID:PATH" of the shared log */
#define TALLY_MAGIC_ 0x316e70536c6c6154ul /* starts a shared log, and an anchor in use */
#define TALLY_NAME_SIZE_ 96
#define TALLY_SLOTS_ 4096u
#define TALLY_BUCKET_ 8u /* a key lies among this many neighbours */
#define TALLY_TID_BITS_ 22
#define TALLY_MAX_DEPTH_ 1023u
#define TALLY_OWN_RING_ 8192u
#define TALLY_SHARED_RING_ 65536u
#define TALLY_EARLY_CALLS_ 1024u
#define TALLY_SHARDS_ 16u
#define TALLY_STRATA_ 1024u
#define TALLY_JOINERS_ 256u
#define TALLY_ANCHOR_SIZE_ 1673408

enum {
	TALLY_KIND_SPAN_,
	TALLY_KIND_MARK_,
	TALLY_KIND_JOIN_
};
enum {
	TALLY_OFF_,
	TALLY_TO_OWN_,
	TALLY_TO_SHARED_
};

/* Times are in ticks of the processor's counter, a few to the nanosecond. */
TALLY_INLINE_ unsigned long tally_now_(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	unsigned long count, frequency; /* which may be a hundred times lower */
	__asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(count));
	__asm__("mrs %0, cntfrq_el0" : "=r"(frequency));
	return count << __builtin_clz((unsigned int)frequency | 1u);
#endif
}

struct tally_slot_ {
	unsigned long start; /* 0 until it is filled */
	unsigned long name_hash;
	unsigned long nested; /* in a thread's outermost: how many are open inside it */
	unsigned long unused;
	char name[TALLY_NAME_SIZE_];
};

struct tally_record_ {
	unsigned long number; /* its position plus 1, once it is whole */
	unsigned long start;
	unsigned long end;
	unsigned int tid;
	unsigned char kind;
	unsigned char weight_log2;
	unsigned short unused;
	char name[TALLY_NAME_SIZE_];
};

/* The ring's records follow it. */
struct tally_log_ {
	unsigned long magic;
	/* The recorder writes these four. */
	unsigned long recorder; /* its pid */
	unsigned long tail;
	unsigned long is_stopped;
	unsigned long wants_fewer;
	unsigned long own_line[3];
	unsigned long head;
	unsigned long dropped;	/* for a full ring */
	unsigned long unplaced; /* for want of a slot */
	unsigned long next_line[5];
	unsigned long keys[TALLY_SLOTS_]; /* program, depth and tid from the top down; 0 if free */
	struct tally_slot_ slots[TALLY_SLOTS_];
	unsigned int counters[TALLY_SHARDS_][TALLY_STRATA_];
	unsigned long joins[TALLY_JOINERS_]; /* a program, and below it their number */
};

struct tally_anchor_ {
	unsigned long magic;
	struct tally_anchor_ *chosen; /* the one that is used; the rest is valid only there */
	unsigned long mode;
	struct tally_log_ *shared;
	unsigned long early_calls;
	unsigned long program; /* tells it from what ran before an exec */
	unsigned short has_agent;
	unsigned short is_lasting; /* its memory stays, so a recorder may write there */
	unsigned int users;	   /* source files whose code is loaded */
	unsigned long is_leaving;  /* until the recorder has read the rest, and clears it */
	struct tally_log_ own;
	struct tally_record_ own_ring[TALLY_OWN_RING_];
};

typedef char tally_size_check_[sizeof(struct tally_anchor_) == TALLY_ANCHOR_SIZE_ ? 1 : -1];

#define TALLY_HAS_LOG_
#endif

#ifndef TALLY_LAYOUT_ONLY_

#define TALLY_LOAD_(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define TALLY_STORE_(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

typedef void (*tally_function_)(void);

TALLY_INLINE_ void tally_absent_(void)
{
}

/* Looks a function of the agent up once. NULL if the agent is absent. */
TALLY_INLINE_ tally_function_ tally_find_(tally_function_ *known, const char *name)
{
	tally_function_ function = __atomic_load_n(known, __ATOMIC_RELAXED);
	if (!function) {
		void *address = dlsym(NULL, name); /* RTLD_DEFAULT, which needs _GNU_SOURCE */
		function = tally_absent_;
		if (address)
			__builtin_memcpy(&function, &address, sizeof(function));
		else
			dlerror();
		__atomic_store_n(known, function, __ATOMIC_RELAXED);
	}
	return function == tally_absent_ ? NULL : function;
}

#ifdef TALLY_HAS_LOG_

#define TALLY_OUTLINE_ static __attribute__((__unused__, __noinline__))
#define TALLY_QUOTE_(text) #text
#define TALLY_TEXT_(macro) TALLY_QUOTE_(macro)
#define TALLY_PATIENCE_ (1ul << 28) /* ticks: about a tenth of a second */

#ifdef __cplusplus
extern "C" {
#endif

/* A common symbol takes its room once, however many files include this. */
__asm__(".comm tally_anchor1_, " TALLY_TEXT_(TALLY_ANCHOR_SIZE_) ", 64\n.hidden tally_anchor1_");
extern struct tally_anchor_ tally_anchor1_ __attribute__((__visibility__("hidden")));

/* The loader gives a program and its libraries the same one, so a span may end in another. */
extern struct tally_anchor_ *tally_chosen1_ __attribute__((__weak__, __visibility__("default")));
struct tally_anchor_ *tally_chosen1_ = &tally_anchor1_; /* NOLINT(misc-definitions-in-headers) */

/* Under names of our own, so that the program gets no declarations that it did not ask for. */
char *tally_getenv_(const char *) __asm__("getenv");
unsigned long tally_getauxval_(unsigned long) __asm__("getauxval");
unsigned long tally_self_(void) __asm__("pthread_self");
int tally_cpu_clock_(unsigned long, int *) __asm__("pthread_getcpuclockid");
char *tally_bind_(const char *, const char *) __asm__("bindtextdomain") __attribute__((__weak__));
extern const char tally_elf_header_[] __asm__("__ehdr_start");
__asm__(".hidden __ehdr_start");
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
#define TALLY_MAY_LACK_THREADS_
#pragma weak tally_cpu_clock_
#endif

#ifdef __cplusplus
}
#endif

/* The id of a thread's CPU clock holds its tid, which gettid() would ask the kernel for. */
TALLY_INLINE_ unsigned int tally_tid_(void)
{
	int id = -1;
#ifdef TALLY_MAY_LACK_THREADS_
	if (!tally_cpu_clock_)
		return 0;
#endif
	tally_cpu_clock_(tally_self_(), &id);
	return ~(unsigned int)id >> 3 & ((1u << TALLY_TID_BITS_) - 1);
}

TALLY_INLINE_ unsigned long tally_mix_(unsigned long value)
{
	value *= 0x9e3779b97f4a7c15ul;
	return (value ^ value >> 32) * 0xd6e8feb86659fd93ul >> 32;
}

TALLY_INLINE_ unsigned int tally_log2_(unsigned long value)
{
	return 63u - (unsigned int)__builtin_clzl(value | 1);
}

/* Returns its hash. */
TALLY_INLINE_ unsigned long tally_copy_name_(char *copy, const char *name)
{
	unsigned long hash = 0;
	size_t i;
	for (i = 0; name && i < TALLY_NAME_SIZE_ - 1 && name[i]; i++) {
		copy[i] = name[i];
		hash = 33 * hash + (unsigned char)name[i];
	}
	copy[i] = 0;
	return hash;
}

TALLY_INLINE_ unsigned long tally_ring_size_(const struct tally_log_ *log)
{
	return log == &tally_chosen1_->own ? TALLY_OWN_RING_ : TALLY_SHARED_RING_;
}

/* Takes the name and the start from `slot`. Spans leave the last of the ring to marks. */
TALLY_OUTLINE_ void tally_write_(struct tally_log_ *log, const struct tally_slot_ *slot,
				 unsigned long end, unsigned int kind, unsigned int weight_log2)
{
	unsigned long size = tally_ring_size_(log);
	long room = (long)(kind == TALLY_KIND_SPAN_ ? size - size / 16 : size);
	unsigned long head = TALLY_LOAD_(log->head);
	struct tally_record_ *record;
	do {
		if ((long)(head - TALLY_LOAD_(log->tail)) >= room) {
			__atomic_fetch_add(&log->dropped, 1ul << weight_log2, __ATOMIC_RELAXED);
			return;
		}
	} while (!__atomic_compare_exchange_n(&log->head, &head, head + 1, 1, __ATOMIC_ACQ_REL,
					      __ATOMIC_RELAXED));
	record = (struct tally_record_ *)(log + 1) + (head & (size - 1));
	(void)TALLY_LOAD_(
		record->number); /* a read maps many pages at once, and a write only one */
	record->start = slot->start;
	record->end = end;
	record->tid = tally_tid_();
	record->kind = (unsigned char)kind;
	record->weight_log2 = (unsigned char)weight_log2;
	__builtin_memcpy(record->name, slot->name, TALLY_NAME_SIZE_);
	TALLY_STORE_(record->number, head + 1);
}

TALLY_OUTLINE_ void tally_write_moment_(struct tally_log_ *log, const char *name, unsigned int kind)
{
	struct tally_slot_ slot;
	__builtin_memset(&slot, 0, sizeof(slot));
	tally_copy_name_(slot.name, name);
	slot.start = tally_now_();
	tally_write_(log, &slot, slot.start, kind, 0);
}

/*
 * The logarithm of how many calls a span stands for, or -1 to leave it out. In a flood, calls are
 * counted by name and by the power of two of their length, anew every 2^27 ticks. The first 128 of
 * a sort are kept, so a rare slow call always is. Of the later ones, one is drawn from each block
 * of 2, then of 4, and so on.
 */
TALLY_INLINE_ int tally_weigh_(struct tally_log_ *log, const struct tally_slot_ *slot,
			       unsigned long key, unsigned long end)
{
	unsigned long size = tally_ring_size_(log);
	unsigned long tail = TALLY_LOAD_(log->tail);
	unsigned long backlog = TALLY_LOAD_(log->head) - tail;
	unsigned long stratum;
	unsigned int period = (unsigned int)(end >> 27);
	unsigned int *counter, count, shift;
	if (backlog < size / 2 && !TALLY_LOAD_(log->wants_fewer))
		return 0;
	stratum = tally_mix_(slot->name_hash) + tally_log2_(end - slot->start);
	counter = &log->counters[key % TALLY_SHARDS_][stratum % TALLY_STRATA_];
	count = TALLY_LOAD_(*counter);
	count = count >> 24 == (period & 0xff) ? count & 0xffffff : 0;
	TALLY_STORE_(*counter, period << 24 | (count + 1));
	shift = tally_log2_(count >> (backlog > size / 4 * 3 ? 3 : 6));
	if ((tally_mix_((stratum << 32) + ((unsigned long)period << 24) + (count >> shift) +
			shift) ^
	     count) &
	    ((1ul << shift) - 1))
		return -1;
	return (int)shift;
}

/* Finds the slot that has the key `held`, in the bucket of `key`, and gives it that key. Or -1. */
TALLY_INLINE_ int tally_seek_(struct tally_log_ *log, unsigned long key, unsigned long held)
{
	unsigned long hash = key + (key >> 32) + 61 * (key >> TALLY_TID_BITS_);
	unsigned int first = (unsigned int)hash * TALLY_BUCKET_ % TALLY_SLOTS_;
	unsigned int i;
	for (i = first; i < first + TALLY_BUCKET_; i++) {
		unsigned long found = TALLY_LOAD_(log->keys[i]);
		if (found == held && (held == key || __atomic_compare_exchange_n(
							     &log->keys[i], &found, key, 0,
							     __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)))
			return (int)i;
	}
	return -1;
}

TALLY_INLINE_ unsigned long tally_outermost_key_(void)
{
	return (tally_chosen1_->program | 1ul << 31) << 32 | tally_tid_();
}

/* The steps here and below are ordered so that a signal handler may have spans between any two. */
TALLY_OUTLINE_ void tally_begin_(struct tally_log_ *log, const char *name)
{
	unsigned long key = tally_outermost_key_();
	unsigned long depth = 0;
	int index = tally_seek_(log, key, key);
	if (index >= 0) {
		depth = log->slots[index].nested + 1;
		TALLY_STORE_(log->slots[index].nested, depth);
	}
	index = depth > TALLY_MAX_DEPTH_ ? -1 : tally_seek_(log, key | depth << TALLY_TID_BITS_, 0);
	if (index < 0) {
		__atomic_fetch_add(&log->unplaced, 1, __ATOMIC_RELAXED);
		return;
	}
	log->slots[index].nested = 0;
	log->slots[index].name_hash = tally_copy_name_(log->slots[index].name, name);
	TALLY_STORE_(log->slots[index].start, tally_now_());
}

TALLY_OUTLINE_ void tally_end_(struct tally_log_ *log)
{
	unsigned long end = tally_now_();
	unsigned long key = tally_outermost_key_();
	int outermost = tally_seek_(log, key, key);
	unsigned long depth = outermost < 0 ? 0 : log->slots[outermost].nested;
	int index = outermost;
	if (depth) {
		key |= depth << TALLY_TID_BITS_;
		index = depth > TALLY_MAX_DEPTH_ ? -1 : tally_seek_(log, key, key);
	}
	if (index >= 0) {
		int weight_log2 = tally_weigh_(log, &log->slots[index], key, end);
		if (weight_log2 >= 0)
			tally_write_(log, &log->slots[index], end, TALLY_KIND_SPAN_,
				     (unsigned int)weight_log2);
		TALLY_STORE_(log->slots[index].start, 0ul);
		TALLY_STORE_(log->keys[index], 0ul);
	}
	if (depth)
		TALLY_STORE_(log->slots[outermost].nested, depth - 1);
}

/* NULL if nobody listens. Only code that calls this gets the note. */
TALLY_INLINE_ struct tally_log_ *tally_log_in_use_(void)
{
	struct tally_anchor_ *anchor = tally_chosen1_;
	unsigned long mode = TALLY_LOAD_(anchor->mode);
	struct tally_log_ *log = mode == TALLY_TO_SHARED_ ? anchor->shared : &anchor->own;
	__asm__(".ifndef .Ltally_noted1\n.set .Ltally_noted1, 1\n"
		".pushsection .note.tally, \"a\", @note\n.balign 4\n"
		".long 6, 8, 1\n.asciz \"Tally\"\n.balign 4\n.quad tally_anchor1_ - .\n"
		".popsection\n.endif");
	if (mode)
		return TALLY_LOAD_(log->is_stopped) ? NULL : log;
	if (__builtin_expect(TALLY_LOAD_(anchor->early_calls) > TALLY_EARLY_CALLS_, 1) ||
	    __atomic_fetch_add(&anchor->early_calls, 1, __ATOMIC_RELAXED) >= TALLY_EARLY_CALLS_)
		return NULL;
	return log;
}

/* Leaves errno alone. */
TALLY_INLINE_ long tally_system_call_(long number, long first, long second, long third, long fourth,
				      long fifth)
{
#ifdef __x86_64__
#define TALLY_BY_CPU_(x86_64, aarch64) x86_64
	register long in_r10 __asm__("r10") = fourth;
	register long in_r8 __asm__("r8") = fifth;
	register long in_r9 __asm__("r9") = 0;
	__asm__ __volatile__("syscall"
			     : "+a"(number)
			     : "D"(first), "S"(second), "d"(third), "r"(in_r10), "r"(in_r8),
			       "r"(in_r9)
			     : "rcx", "r11", "memory");
	return number;
#else
#define TALLY_BY_CPU_(x86_64, aarch64) aarch64
	register long in_x8 __asm__("x8") = number;
	register long in_x0 __asm__("x0") = first;
	register long in_x1 __asm__("x1") = second;
	register long in_x2 __asm__("x2") = third;
	register long in_x3 __asm__("x3") = fourth;
	register long in_x4 __asm__("x4") = fifth;
	register long in_x5 __asm__("x5") = 0;
	__asm__ __volatile__("svc #0"
			     : "+r"(in_x0)
			     : "r"(in_x8), "r"(in_x1), "r"(in_x2), "r"(in_x3), "r"(in_x4),
			       "r"(in_x5)
			     : "memory");
	return in_x0;
#endif
}

#define TALLY_MMAP_ TALLY_BY_CPU_(9, 222)

/* A library without a lasting anchor leaves its mapping behind, so it cannot join for ever. */
TALLY_INLINE_ int tally_may_join_(struct tally_log_ *log, unsigned long program)
{
	unsigned long *joins = &log->joins[program % TALLY_JOINERS_];
	unsigned long count = TALLY_LOAD_(*joins) - (program << 32);
	count = count >> 32 ? 0 : count;
	TALLY_STORE_(*joins, (program << 32) + count + 1);
	return count < 100;
}

/* Makes only the calls with which the loader has just mapped a library. */
TALLY_INLINE_ struct tally_log_ *tally_map_(const char *path, unsigned long program)
{
	enum {
		READ_ = TALLY_BY_CPU_(0, 63),
		OPEN_ = 2,
		CLOSE_ = TALLY_BY_CPU_(3, 57),
		MUNMAP_ = TALLY_BY_CPU_(11, 215),
		OPENAT_ = TALLY_BY_CPU_(257, 56)
	};
	const long flags = 02004402; /* O_RDWR, O_NOCTTY, O_NONBLOCK and O_CLOEXEC */
	const long size =
		sizeof(struct tally_log_) + TALLY_SHARED_RING_ * sizeof(struct tally_record_);
	unsigned long magic = 0;
	long address = -1;
#if defined(__GLIBC__) || !defined(__x86_64__)
	long fd = tally_system_call_(OPENAT_, -100, (long)path, flags, 0, 0);
#else
	long fd = tally_system_call_(OPEN_, (long)path, flags, 0, 0, 0);
#endif
	if (fd < 0)
		return NULL;
	tally_system_call_(READ_, fd, (long)&magic, sizeof(magic), 0, 0);
	if (magic == TALLY_MAGIC_) /* PROT_READ and PROT_WRITE; MAP_SHARED */
		address = tally_system_call_(TALLY_MMAP_, 0, size, 3, 1, fd);
	tally_system_call_(CLOSE_, fd, 0, 0, 0, 0);
	if (address < 0)
		return NULL;
	if (tally_may_join_((struct tally_log_ *)address, program))
		return (struct tally_log_ *)address;
	tally_system_call_(MUNMAP_, address, size, 0, 0, 0);
	return NULL;
}

/*
 * A static program may have inherited a seccomp filter that forbids opening a file, unless it is
 * the very command, whose pid the variable has. Whatever cannot join keeps to its own log.
 */
TALLY_INLINE_ void tally_join_(struct tally_anchor_ *anchor, const char *variable)
{
	enum {
		AT_BASE_ = 7
	};
	struct tally_log_ *log = NULL;
	unsigned long pid = 0;
	for (; *variable >= '0' && *variable <= '9'; variable++)
		pid = 10 * pid + (unsigned long)(*variable - '0');
	if (*variable == ':' && (tally_getauxval_(AT_BASE_) || (pid && pid == tally_tid_())))
		log = tally_map_(variable + 1, anchor->program);
	if (log)
		tally_write_moment_(log, "", TALLY_KIND_JOIN_);
	anchor->shared = log;
	TALLY_STORE_(anchor->mode, (unsigned long)(log ? TALLY_TO_SHARED_ : TALLY_TO_OWN_));
}

TALLY_INLINE_ void tally_prepare_(struct tally_anchor_ *anchor)
{
	enum {
		AT_SECURE_ = 23,
		AT_RANDOM_ = 25
	};
	const char *variable;
	unsigned long bytes[2];
	__builtin_memcpy(bytes, (const void *)tally_getauxval_(AT_RANDOM_), sizeof(bytes));
	anchor->program = tally_mix_(bytes[0] ^ tally_mix_(bytes[1]));
	anchor->has_agent = tally_getenv_("LD_PRELOAD") != NULL;
	variable = tally_getauxval_(AT_SECURE_) ? NULL : tally_getenv_(TALLY_VARIABLE_);
	if (variable)
		tally_join_(anchor, variable);
	anchor->chosen = anchor;
	TALLY_STORE_(anchor->magic, TALLY_MAGIC_);
}

TALLY_INLINE_ int tally_is_in_program_(void)
{
	enum {
		AT_PHDR_ = 3,
		E_PHOFF_ = 32
	};
	unsigned long offset;
	__builtin_memcpy(&offset, tally_elf_header_ + E_PHOFF_, sizeof(offset));
	return (unsigned long)tally_elf_header_ + offset == tally_getauxval_(AT_PHDR_);
}

/*
 * The libraries' anchor, or NULL. Its address has to outlive them all, and the only table of the
 * process that is open to any key and safe among threads is that of the folders of text domains.
 */
TALLY_INLINE_ struct tally_anchor_ *tally_lasting_anchor_(void)
{
	const char *domain = "tally.h anchor 1";
	const char *known;
	char text[18] = "@";
	long address = 0;
	int i;
	if (!tally_bind_)
		return NULL;
	known = tally_bind_(domain, NULL);
	if (known && *known == *text) {
		for (i = 1; known[i]; i++)
			address = 16 * address + (known[i] - 'a');
		return (struct tally_anchor_ *)address;
	}
	/* PROT_READ and PROT_WRITE; MAP_PRIVATE and MAP_ANONYMOUS */
	address = tally_system_call_(TALLY_MMAP_, 0, TALLY_ANCHOR_SIZE_, 3, 0x22, -1);
	if (address < 0)
		return NULL;
	for (i = 1; i <= 16; i++)
		text[i] = (char)('a' + (address >> (64 - 4 * i) & 15));
	tally_bind_(domain, text);
	return (struct tally_anchor_ *)address;
}

/* Makes an anchor whose users have all gone look new. */
TALLY_INLINE_ void tally_renew_(struct tally_anchor_ *anchor)
{
	struct tally_log_ *log = &anchor->own;
	unsigned int i;
	TALLY_STORE_(anchor->magic, 0ul);
	for (i = 0; i < TALLY_SLOTS_; i++) {
		if (log->keys[i])
			log->keys[i] = log->slots[i].start = 0;
	}
	log->tail = log->head;
	log->recorder = log->is_stopped = log->wants_fewer = log->dropped = log->unplaced = 0;
	anchor->mode = anchor->early_calls = anchor->is_leaving = 0;
}

TALLY_INLINE_ void tally_choose_(void)
{
	struct tally_anchor_ *lasting =
		tally_is_in_program_() ? tally_chosen1_ : tally_lasting_anchor_();
	struct tally_anchor_ *anchor = lasting ? lasting : tally_chosen1_;
	if (anchor->magic && !anchor->users && anchor->mode != TALLY_TO_SHARED_)
		tally_renew_(anchor);
	anchor->is_lasting = lasting != NULL;
	tally_chosen1_ = anchor;
	if (!anchor->magic)
		tally_prepare_(anchor);
}

static __attribute__((__constructor__(101))) void tally_load_(void)
{
	if (!tally_chosen1_->magic)
		tally_choose_();
	__atomic_fetch_add(&tally_chosen1_->users, 1, __ATOMIC_RELAXED);
	tally_anchor1_.chosen = tally_chosen1_;
	TALLY_STORE_(tally_anchor1_.magic, TALLY_MAGIC_);
}

/* After the last user the process may end, so a recorder gets a moment for the rest of the log. */
static __attribute__((__destructor__(101))) void tally_unload_(void)
{
	struct tally_anchor_ *anchor = tally_chosen1_;
	unsigned long is_used, since;
	unsigned int i;
	if (__atomic_sub_fetch(&anchor->users, 1, __ATOMIC_ACQ_REL) ||
	    TALLY_LOAD_(anchor->mode) != TALLY_TO_OWN_ || TALLY_LOAD_(anchor->own.is_stopped))
		return;
	is_used = TALLY_LOAD_(anchor->own.head);
	for (i = 0; !is_used && i < TALLY_SLOTS_; i++)
		is_used = TALLY_LOAD_(anchor->own.keys[i]);
	since = tally_now_();
	TALLY_STORE_(anchor->is_leaving, 1ul);
	while (is_used && TALLY_LOAD_(anchor->is_leaving) && tally_now_() - since < TALLY_PATIENCE_)
		__asm__ __volatile__(TALLY_BY_CPU_("pause", "isb"));
	TALLY_STORE_(anchor->own.is_stopped, 1ul);
}

#endif /* TALLY_HAS_LOG_ */

/* Names this moment, for `tally report --at NAME`, `--since NAME` and `--until NAME`. */
TALLY_INLINE_ void tally_mark(const char *name)
{
#ifdef TALLY_HAS_LOG_
	static tally_function_ known;
	tally_function_ mark =
		tally_chosen1_->has_agent ? tally_find_(&known, "tally_agent_mark") : NULL;
	struct tally_log_ *log = mark ? NULL : tally_log_in_use_();
	if (mark)
		((void (*)(const char *))mark)(name);
	else if (log)
		tally_write_moment_(log, name, TALLY_KIND_MARK_);
#else
	(void)name;
#endif
}

/* Begins a span on this thread, for `tally report --spans`. */
TALLY_INLINE_ void tally_span_begin(const char *name)
{
#ifdef TALLY_HAS_LOG_
	struct tally_log_ *log = tally_log_in_use_();
	if (log)
		tally_begin_(log, name);
#else
	(void)name;
#endif
}

/* Ends the span that this thread began last, if it has one. */
TALLY_INLINE_ void tally_span_end(void)
{
#ifdef TALLY_HAS_LOG_
	struct tally_log_ *log = tally_log_in_use_();
	if (log)
		tally_end_(log);
#endif
}

TALLY_INLINE_ void tally_leave_block_(const int *unused)
{
	(void)unused;
	tally_span_end();
}

/* A declaration. Its span ends with the block, be that by a return or by an exception. */
#define TALLY_SPAN(name) TALLY_SPAN_NUMBERED_(name, __COUNTER__)
#define TALLY_SPAN_NUMBERED_(name, number) TALLY_SPAN_VARIABLE_(name, number)
#define TALLY_SPAN_VARIABLE_(name, number)                                     \
	const int tally_span_##number                                          \
		__attribute__((__unused__, __cleanup__(tally_leave_block_))) = \
			(tally_span_begin(name), 0)

/*
 * A pool allocator calls these when it hands a block out, and before it takes one back. Such blocks
 * have metrics of their own (pool-bytes and others), as the pool's memory is counted already.
 */
TALLY_INLINE_ __attribute__((always_inline)) void tally_pool_alloc(const void *block, size_t size)
{
	static tally_function_ known;
	tally_function_ announce = tally_find_(&known, "tally_agent_pool_alloc");
	if (announce) {
		((void (*)(const void *, size_t))announce)(block, size);
		__asm__ __volatile__(""); /* keeps the caller's frame on the stack */
	}
}

TALLY_INLINE_ void tally_pool_free(const void *block)
{
	static tally_function_ known;
	tally_function_ announce = tally_find_(&known, "tally_agent_pool_free");
	if (announce)
		((void (*)(const void *))announce)(block);
}

#endif /* TALLY_LAYOUT_ONLY_ */
#endif
