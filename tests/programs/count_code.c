/* Each mode changes code that has already run, and prints what the code then returns. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "modes.h"

#define PAGE 4096
#define WRITABLE (PROT_READ | PROT_WRITE)
#define RUNNABLE (PROT_READ | PROT_EXEC)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static sigjmp_buf escape;

static char *map(void *address, int protection)
{
	return mmap(address, 2 * PAGE, protection, ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

static void write_function(char *code, int result)
{
	static const unsigned char mov_eax_ret[] = { 0xb8, 0, 0, 0, 0, 0xc3 };

	memcpy(code, mov_eax_ret, sizeof(mov_eax_ret));
	memcpy(code + 1, &result, sizeof(result));
}

static void leave_handler(int number)
{
	siglongjmp(escape, number);
}

/* Calls it often enough for the call to be linked. */
static FRAME void show(void *code)
{
	signal(SIGSEGV, leave_handler);
	signal(SIGBUS, leave_handler);
	int number = sigsetjmp(escape, 1);
	for (volatile int i = 0; i < 3 && !number; i++)
		printf("%d ", ((int (*)(void))code)());
	printf("signal %d\n", number);
}

static void in_place(void)
{
	char *code = map(NULL, WRITABLE | PROT_EXEC);
	for (int i = 0; i < 16; i++) {
		write_function(code + PAGE - i / 2, i << 24 | i);
		show(code + PAGE - i / 2);
	}
}

static void next_instruction(void)
{
	char *code = map(NULL, WRITABLE | PROT_EXEC);
	memcpy(code, (const char[6]){ "\xfe\x05\x01" }, 6); /* incb 1(%rip) */
	write_function(code + 6, 0);
	show(code);
}

static void by_protection(void)
{
	char *code = map(NULL, WRITABLE);
	for (int i = 0; i < 4; i++) {
		write_function(code + PAGE - 2, i << 16);
		show(code + PAGE - 2);
		mprotect(code, 2 * PAGE, RUNNABLE);
		show(code + PAGE - 2);
		mprotect(code + PAGE, PAGE, WRITABLE);
		show(code + PAGE - 2);
		mprotect(code, PAGE, WRITABLE);
	}
}

static void by_mapping(void)
{
	char *code = map(NULL, WRITABLE), *other = map(NULL, WRITABLE);
	for (int i = 0; i < 2; i++) {
		write_function(map(code, WRITABLE), i);
		mprotect(code, PAGE, RUNNABLE);
		show(code);
	}
	write_function(other, 7);
	mprotect(other, PAGE, RUNNABLE);
	show(other);
	mremap(other, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code);
	show(code);
	show(other);
	munmap(code, PAGE);
	show(code);
}

static void through_alias(void)
{
	int fd = memfd_create("code", 0);
	ftruncate(fd, PAGE);
	char *data = mmap(NULL, PAGE, WRITABLE, MAP_SHARED, fd, 0);
	char *code = mmap(NULL, 2 * PAGE, RUNNABLE, MAP_SHARED, fd, 0);
	for (int i = 0; i < 3; i++) {
		write_function(data, i);
		show(code);
	}
	show(code + PAGE);
}

static void in_shared_segment(void)
{
	int id = shmget(IPC_PRIVATE, PAGE, 0700);
	char *code = shmat(id, NULL, SHM_EXEC);
	shmctl(id, IPC_RMID, NULL);
	write_function(code, 1);
	show(code);
	shmdt(code);
	show(code);
}

static void execute_only(void)
{
	char *code = map(NULL, WRITABLE);
	write_function(code, 1);
	mprotect(code, PAGE, PROT_EXEC);
	show(code);
}

static FRAME int patched(void)
{
	__asm__ volatile(".skip 8, 0x90");
	return -1;
}

static void own_text(void)
{
	show(patched);
	mprotect((void *)((uintptr_t)patched & -PAGE), 2 * PAGE, WRITABLE | PROT_EXEC);
	for (int i = 0; i < 3; i++) {
		write_function((char *)patched, i);
		show(patched);
	}
}

static void through_proc(void)
{
	int memory = open("/proc/self/mem", O_RDWR);
	for (int i = 0; i < 3; i++) {
		char code[6];
		write_function(code, i);
		if (i % 2)
			pwrite(memory, code, sizeof(code), (off_t)patched);
		else if (lseek(memory, (off_t)patched, SEEK_SET) > 0)
			write(memory, code, sizeof(code));
		show(patched);
	}
}

static void on_stack(void)
{
	char code[8];
	for (int i = 0; i < 3; i++) {
		write_function(code, i);
		show(code);
	}
}

static void *run_code(void *code)
{
	((void (*)(void))code)();
	return NULL;
}

static void under_another_thread(void)
{
	char *code = map(NULL, WRITABLE | PROT_EXEC);
	memcpy(code, "\xeb\xfe\xc3", 3); /* 1: jmp 1b; ret */
	pthread_t thread;
	pthread_create(&thread, NULL, run_code, code);
	usleep(30000);
	*(volatile char *)(code + 1) = 0;
	printf("%d\n", pthread_join(thread, NULL));
}

static void libraries(void)
{
	for (int i = 0; i < 6; i++) {
		void *library = dlopen(getenv(i % 2 ? "SECOND" : "FIRST"), RTLD_LAZY);
		void *function = dlsym(library, "answer");
		show(function);
		dlclose(library);
		show(function);
	}
}

#ifdef ANSWER
int answer(void)
{
	return atoi(ANSWER) + (getpid() < 0);
}
#endif

MODES(MODE(in_place), MODE(next_instruction), MODE(by_protection), MODE(by_mapping),
      MODE(through_alias), MODE(in_shared_segment), MODE(execute_only), MODE(own_text),
      MODE(through_proc), MODE(on_stack), MODE(under_another_thread), MODE(libraries))
