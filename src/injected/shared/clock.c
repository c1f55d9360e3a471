#include "injected/shared/clock.h"

#include <elf.h>
#include <string.h>
#include <time.h>

#include "injected/shared/system.h"

/* The coarse clock is up to a tick behind. */
#define TOLERANCE_NS 10000000

static int (*read_in_vdso)(clockid_t clock, struct timespec *time);
static int64_t offset;

/* The kernel maps the whole of the vDSO's file, with its sections. */
void clock_start(uint64_t vdso)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)vdso;
	for (size_t i = 0; header && i < header->e_shnum; i++) {
		const Elf64_Shdr *sections = (const Elf64_Shdr *)(vdso + header->e_shoff);
		if (sections[i].sh_type != SHT_DYNSYM)
			continue;
		const Elf64_Sym *symbols = (const Elf64_Sym *)(vdso + sections[i].sh_offset);
		const char *names = (const char *)(vdso + sections[sections[i].sh_link].sh_offset);
		uint64_t bias = vdso + sections[i].sh_offset - sections[i].sh_addr;
		for (size_t j = 0; j < sections[i].sh_size / sizeof(*symbols); j++) {
			if (!strcmp(names + symbols[j].st_name, SYSTEM_VDSO_CLOCK))
				read_in_vdso = (void *)(bias + symbols[j].st_value);
		}
	}
}

int64_t clock_own(void)
{
	struct timespec now = { 0 };
	/* On some machines the vDSO passes the call on to the kernel, but never for a coarse clock.
	 */
	if (read_in_vdso)
		read_in_vdso(system_may_call(clock_gettime, CLOCK_MONOTONIC, &now)
				     ? CLOCK_MONOTONIC
				     : CLOCK_MONOTONIC_COARSE,
			     &now);
	else
		system_call(clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int64_t system_now(void)
{
	return clock_own() + __atomic_load_n(&offset, __ATOMIC_RELAXED);
}

void clock_compare(int64_t before, int64_t time, int64_t after)
{
	int64_t own = time - __atomic_load_n(&offset, __ATOMIC_RELAXED);
	if (own < before - TOLERANCE_NS || own > after + TOLERANCE_NS)
		__atomic_store_n(&offset, time - after, __ATOMIC_RELAXED);
}
