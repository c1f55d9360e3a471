/* Threads that take the loader's and the unwinder's locks all the time. */
#include <cstdio>
#include <dlfcn.h>
#include <execinfo.h>
#include <stdexcept>
#include <thread>

#include "spin.h"

static FRAME void throw_and_catch()
{
	try {
		throw std::runtime_error("expected");
	} catch (const std::runtime_error &) {
		return;
	}
}

static FRAME void take_backtrace()
{
	void *frames[16];
	backtrace(frames, 16);
}

static FRAME void load_and_unload()
{
	dlclose(dlopen("libresolv.so.2", RTLD_NOW));
}

static void repeat(void (*action)())
{
	REPEAT_FOR(100, 10, action());
}

int main()
{
	std::thread threads[] = { std::thread(repeat, throw_and_catch),
				  std::thread(repeat, take_backtrace),
				  std::thread(repeat, load_and_unload) };
	for (auto &thread : threads)
		thread.join();
	puts("done");
}
