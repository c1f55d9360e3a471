// Its branches, calls and inlined calls run a known number of times.
#include <cstdio>
#include <cstring>

#define FRAME __attribute__((noinline))

static volatile int sink;
static char buffer[64];

static inline int tripled(int value)
{
	if (value % 10 == 0)
		sink = sink + 1;
	return 3 * value;
}

static FRAME int rare(int value)
{
	return sink + value;
}

extern "C" FRAME int often(int value)
{
	if (value % 100 == 0)
		throw value;
	return tripled(value);
}

extern "C" FRAME int never(int value)
{
	return sink - value;
}

static int (*volatile choices[])(int) = { often, often, often, rare };

extern "C" FRAME void clears(void)
{
	void *start = buffer;
	size_t size = sizeof(buffer);
	__asm__ volatile("rep stosb" : "+D"(start), "+c"(size) : "a"(0) : "memory");
	snprintf(buffer, sizeof(buffer), "%d", sink);
}

int main(int argc, char **argv)
{
	long sum = argc > 5 ? never(argc) : 0;
	for (int i = 0; i < 1000; i++) {
		try {
			sum += choices[i % 4](i);
		} catch (int) {
			clears();
		}
	}
	printf("%ld\n", sum);
}
