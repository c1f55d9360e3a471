/* Prints the page size, the bits of an address, whether pointers can be signed, and the CPUs. */
#include <stdint.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	/* The kernel gives an address of more than 48 bits only to those who ask for one. */
	void *highest = mmap((void *)(1UL << 51), 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	printf("%d %d %d %ld\n", getpagesize(), 64 - __builtin_clzl((uintptr_t)highest),
	       !!(getauxval(AT_HWCAP) & HWCAP_PACA), sysconf(_SC_NPROCESSORS_ONLN));
	return 0;
}
