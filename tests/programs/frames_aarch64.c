/* Each mode spends its time in a kind of frame that only AArch64 has. */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "modes.h"

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static FRAME void frameless(void)
{
	__asm__ volatile("");
}

/* Nearly all of these three is prologue and epilogue. */
static FRAME void saves_registers(void)
{
	__asm__ volatile("" : : : "x19", "x20", "x21", "x22", "x28", "d8", "d9");
	frameless();
}

static FRAME void has_array(void)
{
	char array[5000];
	ESCAPE(array);
	saves_registers();
}

static FRAME void grows(size_t size)
{
	ESCAPE(alloca(size));
	has_array();
}

static FRAME void prologues(void)
{
	REPEAT_FOR(WORK_MS, 5000, grows(i % 100 + 1));
}

static FRAME void leaf(void)
{
	spin(WORK_MS);
}

/* Its size depends on the length of the vectors. */
#ifdef __ARM_FEATURE_SVE
static FRAME void holds_vectors(void)
{
	__SVInt64_t vector;
	ESCAPE(&vector);
	leaf();
	ESCAPE(&vector);
}
#else
#define holds_vectors leaf
#endif

static FRAME void vectors(void)
{
	holds_vectors();
}

/* Generated code has no table, and here its frame record lies far below its caller's frame. */
static FRAME void generated(void)
{
	static const uint32_t code[] = {
		0xa9b87bfd, /* stp x29, x30, [sp, #-128]! */
		0x910003fd, /* mov x29, sp */
		0xd63f0000, /* blr x0 */
		0xa8c87bfd, /* ldp x29, x30, [sp], #128 */
		0xd65f03c0, /* ret */
	};
	char *memory = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(memory, code, sizeof(code));
	__builtin___clear_cache(memory, memory + sizeof(code));
	((void (*)(void (*)(void)))memory)(leaf);
}

static FRAME void *spins(void *unused)
{
	leaf();
	return NULL;
}

/* Only a program that asks for them gets addresses of more than 48 bits. */
static FRAME void high_stack(void)
{
	const size_t size = 1 << 20;
	void *stack = mmap((void *)(UINT64_C(1) << 51), size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	printf("%p\n", stack);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, size);
	pthread_t thread;
	pthread_create(&thread, &attributes, spins, NULL);
	pthread_join(thread, NULL);
}

static FRAME void *returns(void *unused)
{
	return NULL;
}

static FRAME void starts_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, returns, NULL);
	pthread_join(thread, NULL);
}

static FRAME void newborns(void)
{
	REPEAT_FOR(WORK_MS / 4.0, 1, starts_thread());
}

static FRAME void vdso(void)
{
	struct timespec now;
	REPEAT_FOR(WORK_MS, 500, clock_gettime(CLOCK_MONOTONIC, &now));
}

MODES(MODE(prologues), MODE(vectors), MODE(generated), MODE(high_stack), MODE(newborns), MODE(vdso))
