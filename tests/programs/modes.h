/* Lets one program hold several cases, chosen by its first argument. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "spin.h"

struct mode {
	const char *name;
	void (*run)(void);
};

/* Defines main(), which calls the chosen function directly. */
#define MODES(...)                                                             \
	FRAME int main(int argc, char **argv)                                  \
	{                                                                      \
		static const struct mode modes[] = { __VA_ARGS__ };            \
		for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++) {  \
			if (argc > 1 && strcmp(argv[1], modes[i].name) == 0) { \
				modes[i].run();                                \
				return 0;                                      \
			}                                                      \
		}                                                              \
		fputs("no such mode\n", stderr);                               \
		return 2;                                                      \
	}

/* clang-format off */
#define MODE(function) { #function, function }
/* clang-format on */
