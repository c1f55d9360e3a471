/* Functions that end in every way that code can. Each slow call sleeps for 20 ms. */
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define PAUSE_US 20000

#ifdef __x86_64__
#define COUNT_DOWN "1: decl %0; jnz 1b"
#define COUNT_DOWN_CHANGES "cc"
#define HAS_BREAKPOINT(code) memchr(code, 0xcc, 7)
#else
#define COUNT_DOWN "1: ldr w9, %0; sub w9, w9, #1; str w9, %0; cbnz w9, 1b"
#define COUNT_DOWN_CHANGES "x9"
#define HAS_BREAKPOINT(code) memmem(code, 16, "\xa0\x00\x20\xd4", 4)
#endif

static volatile int sink;
static jmp_buf landing;

extern "C" {

KEPT void plain(int value)
{
	sink = value;
}

KEPT void recursive(int depth)
{
	usleep(PAUSE_US);
	void (*volatile again)(int) = recursive;
	if (depth > 1)
		again(depth - 1);
	sink = depth;
}

static KEPT void rest(void)
{
	usleep(PAUSE_US);
	sink = 0;
}

KEPT void ends_nearby(void)
{
	sink = 1;
	rest();
}

KEPT void ends_in_library(void)
{
	usleep(PAUSE_US);
}

KEPT void ends_by_pointer(void)
{
	void (*volatile next)(void) = rest;
	next();
}

KEPT void loops_to_entry(volatile int *count)
{
	__asm__ volatile(COUNT_DOWN : "+m"(*count) : : COUNT_DOWN_CHANGES);
}

KEPT void throws(int number)
{
	if (number % 2)
		throw std::runtime_error("odd");
	sink = number;
}

KEPT void catches(int number)
{
	try {
		throws(number);
	} catch (const std::exception &) {
		sink = -1;
	}
}

KEPT void jumps(void)
{
	longjmp(landing, 1);
}

KEPT void quits(void)
{
	exit(0);
}

static inline __attribute__((always_inline)) void always_inlined(void)
{
	sink = sink + 1;
}
}

namespace shop
{
struct Till {
	KEPT std::string ring(int price)
	{
		return std::to_string(sink = price);
	}
	KEPT void ring(double price)
	{
		sink = (int)price;
	}
};

template <typename Item> KEPT int weigh(Item item)
{
	return sink = (int)item;
}
} // namespace shop

static void end_in_all_ways(void)
{
	recursive(3);
	for (int i = 0; i < 3; i++) {
		ends_nearby();
		ends_in_library();
		ends_by_pointer();
	}
	volatile int count = 5;
	loops_to_entry(&count);
	for (int i = 0; i < 10; i++)
		catches(i);
	if (!setjmp(landing))
		jumps();
	shop::Till till;
	till.ring(sink);
	till.ring(sink + 0.5);
	shop::weigh(sink);
	shop::weigh((char)sink);
	always_inlined();
	usleep(10 * PAUSE_US);
	puts("done");
	quits();
}

static void call_plain(int count)
{
	for (int i = 0; i < count; i++)
		plain(i);
}

static void spread(void)
{
	std::thread thread(call_plain, 100);
	if (!fork()) {
		call_plain(10);
		_exit(0);
	}
	call_plain(1);
	thread.join();
	wait(NULL);
}

/* Says whether there is a breakpoint in plain(). */
static void serve(void)
{
	char line[32];
	puts("ready");
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin)) {
		call_plain(atoi(line));
		if (*line == '?')
			puts(HAS_BREAKPOINT((const void *)plain) ? "probed" : "free");
		else
			puts("done");
	}
}

#ifdef ADDRESSES_TAKEN /* so that Tally cannot know all their callers */
void *addresses[] = { (void *)ends_nearby,     (void *)ends_in_library,
		      (void *)ends_by_pointer, (void *)loops_to_entry,
		      (void *)throws,	       (void *)catches,
		      (void *)jumps,	       (void *)quits };
#endif

int main(int argc, char **argv)
{
	if (!strcmp(argv[argc - 1], "ways"))
		end_in_all_ways();
	if (!strcmp(argv[argc - 1], "spread"))
		spread();
	if (!strcmp(argv[argc - 1], "serve"))
		serve();
	return 0;
}
