/* The start and the end of a process. */
#include "injected/agent/life.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "injected/agent/code_map.h"
#include "injected/agent/environment.h"
#include "injected/agent/hooks_libc_copies.h"
#include "injected/agent/hooks_new.h"
#include "injected/agent/redirect.h"
#include "injected/agent/thread.h"
#include "injected/shared/member.h"

/* Weak, so that a program with another C library runs as if we were not there. */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			     void *library) __attribute__((weak));
extern int __cxa_atexit(void (*function)(void *), void *argument, void *library);
extern int __cxa_at_quick_exit(void (*function)(void *), void *library) __attribute__((weak));

static void log_root(uint64_t start, uint64_t size, bool is_allocators)
{
	struct agent_root_record root = { .start = start, start + size, is_allocators };
	process_lock();
	process_log(RECORD_ROOT, &root, sizeof(root), NULL);
	process_unlock();
}

static int log_variables(struct dl_phdr_info *library, size_t size, void *is_libc_copy)
{
	for (size_t i = 0; i < library->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &library->dlpi_phdr[i];
		uint64_t start = library->dlpi_addr + segment->p_vaddr;
		/* An allocator of its own keeps pointers to blocks that it has handed out. */
		bool is_foreign =
			range_holds(places.agent, start) ||
			(range_holds(places.allocator, start) && !range_holds(places.libc, start));
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && !is_foreign)
			log_root(start, segment->p_memsz,
				 is_libc_copy || range_holds(places.libc, start));
		if (segment->p_type == PT_TLS)
			process.shared->thread_storage_size += segment->p_memsz + segment->p_align;
	}
	return 0;
}

/* In a child, the lock of dl_iterate_phdr() may be held for ever by a thread of the parent. */
static void log_variables_without_lock(size_t space)
{
	for (const struct link_map *map = redirect_namespace(space); map; map = map->l_next) {
		struct dl_phdr_info library = { .dlpi_addr = map->l_addr };
		const Elf64_Ehdr *header = (const Elf64_Ehdr *)map->l_addr;
		if (!space && !map->l_prev) {
			library.dlpi_phdr = (const Elf64_Phdr *)getauxval(AT_PHDR);
			library.dlpi_phnum = getauxval(AT_PHNUM);
		} else if (system_can_read(map->l_addr) && !memcmp(header, ELFMAG, SELFMAG)) {
			library.dlpi_phdr = (const Elf64_Phdr *)(map->l_addr + header->e_phoff);
			library.dlpi_phnum = header->e_phnum;
		}
		log_variables(&library, sizeof(library), redirect_is_libc(map) ? &library : NULL);
	}
}

/* dl_iterate_phdr() lists only our own namespace, but its lock guards them all. */
static int log_other_namespaces(struct dl_phdr_info *library, size_t size, void *unused)
{
	for (size_t space = 1; space < MAX_NAMESPACES; space++)
		log_variables_without_lock(space);
	return 1;
}

/* Holds the process while the recorder looks at its memory for the last time. */
static void ask_for_last_look(struct thread *thread, void *unused)
{
	struct question question = { REQUEST_EXIT, .words[1] = system_thread_pointer() };
	struct registers registers;
	if (process.settings.features & AGENT_LEAKS) {
		process.shared->is_forked = process.first_generation > 1;
		process.shared->left_stack_offset =
			(int64_t)((uint64_t)&local.left_stack_at - system_thread_pointer());
		if (process.shared->is_forked) {
			log_variables_without_lock(0);
			log_other_namespaces(NULL, 0, NULL);
		} else {
			dl_iterate_phdr(log_variables, NULL);
			dl_iterate_phdr(log_other_namespaces, NULL);
		}
		/* The frames of exit() lie over those of dead functions, with their stale pointers.
		 */
		registers = walk_to_program(thread);
		question.words[0] = registers.value[REGISTER_SP];
		for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++)
			log_root((uint64_t)&registers.value[callee_saved_registers[i]], WORD_SIZE,
				 false);
		question.may_take_long = true;
	}
	member_ask(&question, NULL);
}

static void report_exit(void *unused)
{
	if (process.state == PROCESS_RECORDING && process.settings.features & AGENT_HEAP &&
	    process_is_own())
		thread_run(ask_for_last_look, NULL);
}

EXPORT void _exit(int status)
{
	report_exit(NULL);
	NEXT(_exit)(status);
	__builtin_unreachable();
}

__asm__(".globl _Exit\n.set _Exit, _exit");

/* A child that allocates nothing need not join, unless its time is wanted. */
static bool children_need_timers;

void life_enter_child(void)
{
	process_reset();
	/* With the parent's distance to the next sample, all children would sample alike. */
	local.bytes_to_skip = 0;
	if (children_need_timers)
		thread_introduce();
}

__attribute__((constructor)) static void start(void)
{
	thread_introduce();
	hooks_new_prepare();
	if (!__register_atfork)
		return;
	bool was_busy = thread_set_busy(true);
	environment_prepare();
	children_need_timers = process.settings.features & AGENT_TIMER;
	__register_atfork(NULL, NULL, life_enter_child, NULL);
	/* This comes before the C library registers the destructors, and so runs after them. */
	__cxa_atexit(report_exit, NULL, NULL);
	__cxa_at_quick_exit(report_exit, NULL);
	thread_set_busy(was_busy);
}

EXPORT int dlclose(void *library)
{
	int failure = NEXT(dlclose)(library);
	code_map_notice_unloading();
	return failure;
}
