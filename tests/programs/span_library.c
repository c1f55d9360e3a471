/* A span that begins in a program and ends in its library, and a library that comes and goes. */
#include "../../include/tally.h"

void finish(void);

#ifdef LIBRARY
void finish(void)
{
	tally_span_begin("library");
	tally_span_end();
	tally_span_end();
}
#elif defined(LOADER)
int main(int argc, char **argv)
{
	for (int i = 0; i < 3; i++) {
		void *library = dlopen(argv[argc - 1], RTLD_NOW);
		((void (*)(void))dlsym(library, "finish"))();
		dlclose(library);
	}
	return 0;
}
#else
int main(void)
{
	tally_span_begin("across");
	finish();
	return 0;
}
#endif
