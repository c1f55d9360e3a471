// Writes an IgProf dump of itself: static functions that "allocate" 1,000 and 3,000 bytes.
#include <dlfcn.h>

#include <cstdio>
// Prints a frame with no name, as IgProf does for a function that is not exported.
// Prints a frame for the caller's return address, with no name, as IgProf does for a static
// function.
__attribute__((noinline)) static void frame(int depth, void *address, int bytes)
{
	static int count;
	Dl_info image;
	dladdr(address, &image);
	printf("C%x FN%x=(F%x=(%s)+%tx N=(@?%p))+0", depth, count, count, image.dli_fname,
	       (char *)address - (char *)image.dli_fbase, address);
	if (bytes)
		printf(" V0=(MEM_TOTAL):(1,%x,%x)", bytes, bytes);
	printf("\n");
	count++;
}

__attribute__((noipa)) static void allocate(void *caller, int bytes)
{
	frame(1, caller, 0);
	frame(2, __builtin_return_address(0), bytes);
}

__attribute__((noipa)) static int small(int bytes)
{
	allocate(__builtin_return_address(0), bytes);
	return 0;
}

__attribute__((noipa)) static int large(long bytes)
{
	allocate(__builtin_return_address(0), bytes);
	return 0;
}

int main(int, char **argv)
{
	printf("P=(HEX ID=1 N=(%s) T=0.000000)\n", argv[0]);
	return small(1000) + large(3000);
}
