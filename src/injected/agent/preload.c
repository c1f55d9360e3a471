/* The preloaded agent as the host of host.h. */
#include <dlfcn.h>
#include <string.h>

#include "injected/agent/environment.h"
#include "injected/agent/hooks_libc_copies.h"
#include "injected/agent/host.h"
#include "injected/agent/next.h"
#include "injected/agent/patches.h"
#include "injected/agent/redirect.h"
#include "injected/agent/thread.h"
#include "injected/agent/tick_signal.h"

#pragma weak _dl_find_object

/* The loader's table of thread-local storage has entries of this size, and one of them is ours. */
#define TLS_ENTRY_SIZE 16

extern void *__libc_stack_end __attribute__((weak));

__thread struct thread_local_state local = { .generation = UINT32_MAX };

bool host_prepare(void)
{
	if (!next_places()->agent.end || !environment_has_heritage())
		return false;
	places.first_stack = (uint64_t)__libc_stack_end;
	return true;
}

void host_start(void)
{
	/* A fork inherits this, as it does the patches. */
	static bool is_patched;
	if (!is_patched && process.settings.features & AGENT_HEAP)
		patches_request(0);
	is_patched = true;
}

void host_note_mapping(void *memory, size_t size)
{
}

void host_note_unmapping(void *memory)
{
}

/* 0 if it has none, or does not start with its header. */
static uint64_t code_of(const struct link_map *library)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)library->l_addr;
	if (!system_can_read(library->l_addr) || memcmp(header, ELFMAG, SELFMAG) != 0)
		return 0;
	const Elf64_Phdr *segments = (const Elf64_Phdr *)(library->l_addr + header->e_phoff);
	for (size_t i = 0; i < header->e_phnum && system_can_read((uint64_t)&segments[i + 1]);
	     i++) {
		if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
			return library->l_addr + segments[i].p_vaddr;
	}
	return 0;
}

static int count_loads(struct dl_phdr_info *library, size_t size, void *count)
{
	*(uint64_t *)count = library->dlpi_adds;
	return 1;
}

/* New libraries stand at the end of their list, and _dl_find_object() does not know them yet. */
static void patch_new_libraries(struct thread *thread, void *unused)
{
	/* The loader's lock guards it. One dlopen() brings us here for each of its libraries. */
	static uint64_t known_loads;
	uint64_t loads_before = known_loads;
	dl_iterate_phdr(count_loads, &known_loads);
	for (size_t space = 0; known_loads != loads_before && space < MAX_NAMESPACES; space++) {
		const struct link_map *library = redirect_namespace(space);
		while (library && library->l_next)
			library = library->l_next;
		for (; library && !host_library_at((uint64_t)library->l_ld);
		     library = library->l_prev) {
			uint64_t code = code_of(library);
			if (code)
				patches_request(code);
		}
	}
}

void host_notice_calloc(size_t *size, size_t each)
{
	if (each == TLS_ENTRY_SIZE && *size) {
		*size -= each;
		/* Also the threads that the C library makes for itself come by here. */
		if (tick_signal_is_taken())
			tick_signal_take();
	} else if (each == LOADER_VERSION_SIZE) {
		redirect_new_libraries();
		if (thread_records(AGENT_HEAP))
			thread_run(patch_new_libraries, NULL);
	}
}

const void *host_library_at(uint64_t address)
{
	struct dl_find_object found;
	return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

bool host_find_tables(uint64_t address, struct unwind_tables *tables)
{
	struct dl_find_object found;
	if (_dl_find_object((void *)address, &found) || !found.dlfo_eh_frame)
		return false;
	*tables = (struct unwind_tables){ .start = (uint64_t)found.dlfo_eh_frame,
					  .is_indexed = true };
	/* A program with gaps between its segments is given one segment at a time. */
	if (_dl_find_object(found.dlfo_eh_frame, &found))
		return false;
	tables->end = (uint64_t)found.dlfo_map_end;
	return true;
}
