// An allocator that is left in unusual ways, or interrupted. It is driven as attaching.py says.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <new>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum Way {
	USUAL,
	THROW,
	CANCEL,
	SIGNAL
};

static void *volatile kept;
static volatile long one = 1;
static int destroyed;

static void require(bool is_true)
{
	if (!is_true)
		abort();
}

// The way is an argument on the stack.
extern "C" FRAME void *pool_get(size_t size, int, int, int, int, int, Way way)
{
	asm volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r15d, %%r15d"
		     :
		     :
		     : "rbx", "r12", "r15");
	if (way == THROW)
		throw std::bad_alloc();
	if (way == SIGNAL)
		raise(SIGUSR1);
	if (way == CANCEL) {
		pthread_cancel(pthread_self());
		pthread_testcancel();
	}
	return malloc(size + 16);
}

#define GET(size, way) (kept = pool_get(size, 0, 0, 0, 0, 0, way))

struct Guard {
	~Guard()
	{
		destroyed++;
	}
};

// The numbers live in the registers that a call must preserve.
static FRAME void thrown()
{
	long a = one, b = 2 * one, c = 3 * one, d = 4 * one, e = 5 * one, f = 6 * one;
	try {
		Guard guard;
		GET(1, THROW);
	} catch (const std::bad_alloc &) {
	}
	require(a == one && b == 2 * one && c == 3 * one && d == 4 * one && e == 5 * one &&
		f == 6 * one);
}

static FRAME void *cancelled(void *)
{
	Guard guard;
	return GET(1, CANCEL);
}

extern "C" FRAME void handler(int)
{
	GET(20, USUAL);
}

extern "C" FRAME void interrupted()
{
	GET(300, SIGNAL);
}

extern "C" FRAME void later()
{
	GET(4000, USUAL);
}

int main()
{
	signal(SIGUSR1, handler);
	dprintf(STDOUT_FILENO, "ready\n");
	getchar();
	thrown();
	try {
		kept = new char[one << 60];
	} catch (const std::bad_alloc &) {
		later();
	}
	pthread_t thread;
	pthread_create(&thread, nullptr, cancelled, nullptr);
	pthread_join(thread, nullptr);
	require(destroyed == 2);
	interrupted();
	dprintf(STDOUT_FILENO, "done\n");
	getchar();
}
