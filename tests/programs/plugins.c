/*
 * Usage: plugins (LIBRARY MILLISECONDS)...
 * Loads, runs and unloads each library, a build of named.c, and prints where its main() was.
 */
#include <dlfcn.h>
#include <stdio.h>

#include "spin.h"

FRAME int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		void *library = dlopen(argv[i], RTLD_NOW);
		if (!library) {
			fprintf(stderr, "%s\n", dlerror());
			return 1;
		}
		int (*run)(int, char **) = dlsym(library, "main");
		printf("%p\n", run);
		run(2, argv + i);
		dlclose(library);
	}
	return 0;
}
