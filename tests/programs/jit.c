/* A compiler of one loop, which tells its names in a perf map or a jitdump file. */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "heap.h"

#ifndef STAGE
#define STAGE 150 /* milliseconds */
#endif
#define ELSEWHERE 2048

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t loop[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
static uint8_t *code;
static FILE *out;

static FILE *create(const char *format)
{
	char path[64];
	snprintf(path, sizeof(path), format, getpid());
	code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	memcpy(code, loop, sizeof(loop));
	memcpy(code + ELSEWHERE, loop, sizeof(loop));
	puts(path);
	fflush(stdout);
	return fopen(path, "w+");
}

#define STAGE_OF(name, offset)                                                     \
	static FRAME void name(void)                                               \
	{                                                                          \
		REPEAT_FOR(STAGE, 1, ((void (*)(long))(code + (offset)))(200000)); \
	}

STAGE_OF(runs_first, 0)
STAGE_OF(runs_moved, ELSEWHERE)
STAGE_OF(runs_second, 0)

static void name_in_map(const uint8_t *start, const char *name)
{
	fprintf(out, "%lx %zx %s\r\n\n", (unsigned long)start, sizeof(loop), name);
}

static FRAME void map(void)
{
	out = create("/tmp/perf-%d.map");
	name_in_map(code, "first");
	fflush(out);
	runs_first();
	name_in_map(code + ELSEWHERE, "first");
	fflush(out);
	if (!fork()) {
		runs_moved();
		_exit(0);
	}
	wait(NULL);
	name_in_map(code, "second");
	fflush(out);
	runs_second();
}

/* Where the processor has protection keys, such code cannot be read. */
static FRAME void execute_only(void)
{
	out = create("/tmp/perf-%d.map");
	CHECK(!mprotect(code, 4096, PROT_EXEC));
	name_in_map(code, "first");
	fflush(out);
	runs_first();
}

static FRAME void map_at_exit(void)
{
	out = create("/tmp/perf-%d.map");
	runs_first();
	name_in_map(code, "first");
}

static FRAME void map_of_another_user(void)
{
	out = create("/tmp/perf-%d.map");
	CHECK(!fchown(fileno(out), 65534, 65534));
	name_in_map(code, "first");
	fflush(out);
	runs_first();
}

static void begin_record(uint32_t type, uint32_t size)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	fwrite((uint32_t[]){ type, size }, 4, 2, out);
	fwrite((uint64_t[]){ now.tv_sec * 1000000000UL + now.tv_nsec, 0, 0 }, 8, 3, out);
}

static void load(const char *name)
{
	begin_record(0, 56 + strlen(name) + 1 + sizeof(loop));
	fwrite((uint64_t[]){ (uint64_t)code, sizeof(loop), 1 }, 8, 3, out);
	fwrite(name, strlen(name) + 1, 1, out);
	fwrite(loop, sizeof(loop), 1, out);
}

static FRAME void dump_with(int buffering)
{
	out = create("jit-%d.dump");
	setvbuf(out, NULL, buffering, BUFSIZ);
	fwrite((uint32_t[10]){ 0x4a695444, 1, 40, 62, 0, getpid() }, 4, 10, out);
	CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) != MAP_FAILED);
	load("first");
	runs_first();
	begin_record(1, 64);
	fwrite((uint64_t[]){ (uint64_t)code, (uint64_t)code + ELSEWHERE, sizeof(loop), 1 }, 8, 4,
	       out);
	load("second");
	runs_second();
	runs_moved();
}

static void dump(void)
{
	dump_with(_IONBF);
}

static void dump_at_exit(void)
{
	dump_with(_IOFBF);
}

MODES(MODE(map), MODE(execute_only), MODE(map_at_exit), MODE(map_of_another_user), MODE(dump),
      MODE(dump_at_exit))
