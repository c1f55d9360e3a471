// A C++ library for a C program, whose C++ runtime is therefore not among the global symbols.
#include <cstdint>
#include <new>

#include "heap.h"

static volatile size_t too_much = SIZE_MAX / 2;

#define THROWS(expression)                 \
	try {                              \
		used(expression);          \
		CHECK(false);              \
	} catch (const std::bad_alloc &) { \
	}

extern "C" FRAME void run()
{
	used(new char[1234]);
	THROWS(operator new[](too_much))
	THROWS(operator new(too_much))
	THROWS(operator new[](too_much, std::align_val_t(64)))
	CHECK(!used(operator new[](too_much, std::nothrow)));
}
