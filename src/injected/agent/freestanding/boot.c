/* The freestanding agent as the host of host.h. */
#include <elf.h>

#include "injected/agent/code_map.h"
#include "injected/agent/host.h"
#include "injected/agent/session.h"
#include "injected/shared/own_memory.h"

uint64_t boot_start_program(void);

__attribute__((section(".data"))) struct agent_boot boot;

/* On pages of its own, which a fork gets empty. */
struct {
	_Alignas(MAX_PAGE_SIZE) struct agent_regions list;
} regions;

uint64_t boot_start_program(void)
{
	uint32_t session = session_current();
	if (session) {
		if (session_enter(session))
			thread_introduce();
		session_leave();
	}
	return boot.program_entry;
}

bool host_prepare(void)
{
	clock_start(boot.vdso);
	/* The program may have called mlockall() long before we came. */
	own_memory_expect_locking();
	system_call(madvise, &regions, sizeof(regions), MADV_WIPEONFORK);
	return true;
}

void host_start(void)
{
}

void host_note_mapping(void *memory, size_t size)
{
	uint64_t index = __atomic_fetch_add(&regions.list.count, 1, __ATOMIC_RELAXED);
	if (index < BOOT_MAX_REGIONS)
		regions.list.ranges[index] =
			(struct link_range){ (uint64_t)memory, page_end((uint64_t)memory + size) };
}

void host_note_unmapping(void *memory)
{
	uint64_t count = __atomic_load_n(&regions.list.count, __ATOMIC_RELAXED);
	for (size_t i = count < BOOT_MAX_REGIONS ? count : BOOT_MAX_REGIONS; i--;) {
		if (regions.list.ranges[i].start == (uint64_t)memory) {
			regions.list.ranges[i] = (struct link_range){ 0 };
			return;
		}
	}
}

void host_notice_calloc(size_t *size, size_t each)
{
}

const void *host_library_at(uint64_t address)
{
	return NULL;
}

/* The start of the ELF header, which the linker defines. */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static struct unwind_tables own_tables(void)
{
	uint64_t base = (uint64_t)&__ehdr_start;
	const Elf64_Phdr *segment = (const Elf64_Phdr *)(base + __ehdr_start.e_phoff);
	while (segment->p_type != PT_GNU_EH_FRAME)
		segment++;
	return (struct unwind_tables){ .start = base + segment->p_vaddr,
				       .end = places.agent.end,
				       .is_indexed = true };
}

bool host_find_tables(uint64_t address, struct unwind_tables *tables)
{
	if (range_holds(places.agent, address)) {
		*tables = own_tables();
		return true;
	}
	/* The program may have unmapped them by a call of its own. */
	return code_map_find_tables(address, tables) && system_can_read(tables->start) &&
	       system_can_read(tables->end - 1);
}
