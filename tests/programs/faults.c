/* Takes page faults until its input ends, and then prints how many. */
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define PAGE_SIZE 4096
#define SIZE (64 * PAGE_SIZE)

__attribute__((noinline)) void touch_pages(volatile char *memory)
{
	for (int at = 0; at < SIZE; at += PAGE_SIZE)
		memory[at] = 1;
}

int main(void)
{
	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (!poll(&(struct pollfd){ .fd = 0, .events = POLLIN }, 1, 0)) {
		touch_pages(memory);
		madvise(memory, SIZE, MADV_DONTNEED);
	}
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", usage.ru_minflt);
}
