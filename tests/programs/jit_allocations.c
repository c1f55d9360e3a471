/*
 * A compiler that puts one function after another at the same address. Function N is called
 * "generated_N" and has N * 1000 bytes allocated, at once after it got its name.
 */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "heap.h"

#define FUNCTIONS 50
#define THREADS 4

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const uint8_t caller[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
static uint8_t *code;
static FILE *out;
static pthread_barrier_t turn;

ALLOCATOR(allocate)

static uint8_t *map_code(int fd)
{
	uint8_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	CHECK(page != MAP_FAILED);
	return memcpy(page, caller, sizeof(caller));
}

static void create(const char *format, int code_fd)
{
	char path[64];
	snprintf(path, sizeof(path), format, getpid());
	CHECK((out = fopen(path, "w+")));
	code = map_code(code_fd);
}

static FRAME void run(long number)
{
	used(((void *(*)(size_t, void *))code)(number * 1000, allocate));
}

static void name_in_map(long number)
{
	fprintf(out, "%lx %zx generated_%ld\n", (unsigned long)code, sizeof(caller), number);
	fflush(out);
}

static void name_in_dump(long number)
{
	char name[16] = "";
	snprintf(name, sizeof(name), "generated_%ld", number);
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	fwrite((uint32_t[]){ 0, 56 + sizeof(name) }, 4, 2, out);
	fwrite((uint64_t[]){ now.tv_sec * 1000000000UL + now.tv_nsec, 0, 0, (uint64_t)code,
			     sizeof(caller), number },
	       8, 6, out);
	fwrite(name, sizeof(name), 1, out);
	fflush(out);
}

static void run_all(void (*name)(long number))
{
	for (long number = 1; number <= FUNCTIONS; number++) {
		name(number);
		run(number);
	}
}

static void map(void)
{
	create("/tmp/perf-%d.map", -1);
	run_all(name_in_map);
}

static void memory_file(void)
{
	int fd = memfd_create("code", 0);
	CHECK(!ftruncate(fd, 4096));
	create("/tmp/perf-%d.map", fd);
	run_all(name_in_map);
}

static void dump(void)
{
	create("jit-%d.dump", -1);
	fwrite((uint32_t[10]){ 0x4a695444, 1, 40, 62, 0, getpid() }, 4, 10, out);
	CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) != MAP_FAILED);
	run_all(name_in_dump);
}

/* Each function is new, and each has a mapping of its own. */
static void new_mappings(void)
{
	create("/tmp/perf-%d.map", -1);
	for (long number = 1; number <= FUNCTIONS; number++) {
		code = map_code(-1);
		name_in_map(number);
		run(number);
	}
}

/* As Tally's agent for Java does: it says that code has gone, and names the next only later. */
static void late_names(void)
{
	create("/tmp/perf-%d.map", -1);
	for (long number = 1; number <= FUNCTIONS; number++) {
		fprintf(out, "%lx %zx \037\n", (unsigned long)code, sizeof(caller));
		fflush(out);
		run(number);
		name_in_map(number);
		run(0);
	}
}

static void forks(void)
{
	create("/tmp/perf-%d.map", -1);
	for (long number = 1; number <= FUNCTIONS; number++) {
		name_in_map(number);
		if (number % 10) {
			run(number);
		} else if (!fork()) {
			run(number);
			_exit(0);
		}
		wait(NULL);
	}
}

static void *take_turns(void *index)
{
	for (long number = 1; number <= FUNCTIONS; number++) {
		if (!index)
			name_in_map(number);
		pthread_barrier_wait(&turn);
		used(((void *(*)(size_t, void *))code)(number * 1000 / THREADS, allocate));
		pthread_barrier_wait(&turn);
	}
	return NULL;
}

static void threads(void)
{
	create("/tmp/perf-%d.map", -1);
	pthread_barrier_init(&turn, NULL, THREADS);
	in_threads(THREADS, take_turns);
}

static void on_request(void)
{
	create("/tmp/perf-%d.map", -1);
	name_in_map(1);
	/* Its map is then clearly older than the recorder's arrival. */
	usleep(100000);
	puts("ready");
	fflush(stdout);
	CHECK(getchar() == '\n');
	run(1);
	for (long number = 2; number <= FUNCTIONS; number++) {
		name_in_map(number);
		run(number);
	}
	puts("done");
	fflush(stdout);
	getchar();
}

static __attribute__((destructor)) void tell_pid(void)
{
	printf("%d\n", getpid());
}

MODES(MODE(map), MODE(memory_file), MODE(dump), MODE(new_mappings), MODE(late_names), MODE(forks),
      MODE(threads), MODE(on_request))
