/* Three functions with the same code, for a linker to fold. Only the last one is called. */
#define TWIN(name)                                          \
	__attribute__((noinline)) void name(long count)     \
	{                                                   \
		for (volatile long i = 0; i < count; i++) { \
		}                                           \
	}

TWIN(idle)
TWIN(never_called)
TWIN(really_called)

int main(int argc, char **argv)
{
	if (argc > 5)
		idle(argc), never_called(argc);
	really_called(20000000 + argc);
	return 0;
}
