#include "injected/translator/fixed_stack.h"

#include <sys/mman.h>

#include "injected/translator/fixed_cpu_x86_64.h"
#include "injected/translator/placement.h"
#include "injected/translator/random.h"
#include "injected/translator/recorder.h"

#define FIRST_STACK_SIZE (128 << 10)
/* The kernel allows 6 MiB for all strings, and 128 KiB for one. */
#define ARGUMENTS_SIZE (8 << 20)
#define VARIABLE_ROOM ((128 << 10) + 64)
#define MAX_SPACED_VARIABLES 4096
#define STRINGS_SIZE (2 * ARGUMENTS_SIZE + MAX_SPACED_VARIABLES * (uint64_t)VARIABLE_ROOM)

/* Without the vDSO, and without whatever newer kernels add. */
static const uint8_t kept_entries[] = { AT_PAGESZ, AT_CLKTCK, AT_PHDR,	AT_PHENT, AT_PHNUM,
					AT_BASE,   AT_FLAGS,  AT_ENTRY, AT_UID,	  AT_EUID,
					AT_GID,	   AT_EGID,   AT_SECURE };

static void reserve(uint64_t start, uint64_t size, int flags)
{
	if (system_call(mmap, start, size, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | flags, -1) < 0)
		recorder_give_up("its stack cannot be mapped", start);
	system_call(madvise, start, size, MADV_NOHUGEPAGE);
}

static uint64_t copy(char **next, const void *bytes, size_t size)
{
	uint64_t start = (uint64_t)memcpy(*next, bytes, size);
	*next += size;
	return start;
}

static uint64_t copy_text(char **next, const char *text)
{
	return copy(next, text, strlen(text) + 1);
}

static void fill_vector(Elf64_auxv_t *vector, const Elf64_auxv_t *kernels, uint64_t lineage,
			char **strings)
{
	for (size_t i = 0; i < LENGTH_OF(kept_entries); i++)
		*vector++ = (Elf64_auxv_t){ kept_entries[i],
					    { auxiliary_value(kernels, kept_entries[i]) } };
	uint8_t random[AT_RANDOM_SIZE];
	memcpy(random, (const void *)auxiliary_value(kernels, AT_RANDOM), sizeof(random));
	if (recorder.settings.fixes_randomness)
		random_first_bytes(lineage, random);
	*vector++ = (Elf64_auxv_t){ AT_RANDOM, { copy(strings, random, sizeof(random)) } };
	*vector++ = (Elf64_auxv_t){ AT_PLATFORM, { copy_text(strings, "x86_64") } };
	*vector++ = (Elf64_auxv_t){ AT_EXECFN, { copy_text(strings, recorder.program) } };
	*vector++ = (Elf64_auxv_t){ AT_HWCAP, { FIXED_CPU_BASIC_FEATURES } };
	*vector = (Elf64_auxv_t){ AT_MINSIGSTKSZ, { FIXED_CPU_SIGNAL_FRAME_SIZE } };
}

uint64_t fixed_stack_build(char **arguments, char **variables, const Elf64_auxv_t *vector,
			   uint64_t lineage)
{
	/* The kernel has its lists in a row, and a page holds our vector. */
	uint64_t lists_size = (const char *)vector - (char *)arguments + PAGE_SIZE;
	reserve(PLACED_STACK - FIRST_STACK_SIZE, FIRST_STACK_SIZE + lists_size, MAP_GROWSDOWN);
	reserve(PLACED_STRINGS, STRINGS_SIZE, MAP_NORESERVE);
	uint64_t *word = (uint64_t *)PLACED_STACK;
	*word++ = variables - arguments - 1;
	char *next = (char *)PLACED_STRINGS + 2 * PAGE_SIZE;
	while (*arguments)
		*word++ = copy_text(&next, *arguments++);
	word++;
	for (size_t i = 0; variables[i]; i++) {
		if (i <= MAX_SPACED_VARIABLES)
			next = (char *)PLACED_STRINGS + ARGUMENTS_SIZE + i * VARIABLE_ROOM;
		*word++ = copy_text(&next, variables[i]);
	}
	next = (char *)PLACED_STRINGS;
	fill_vector((Elf64_auxv_t *)++word, vector, lineage, &next);
	return PLACED_STACK;
}
