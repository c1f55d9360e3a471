/* Loads that many copies of itself, built as library-N.so, and calls each. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int answer(void);

int answer(void)
{
	return 1;
}

int main(int argc, char **argv)
{
	for (long number = strtol(argv[1], NULL, 10); number-- > 0;) {
		char path[64];
		snprintf(path, sizeof(path), "./library-%ld.so", number);
		void *library = dlopen(path, RTLD_NOW);
		if (!library || !((int (*)(void))dlsym(library, "answer"))())
			return 1;
	}
}
