/* Runs argv[1] instructions in counted(), below argv[2] bytes of stack that are in use. */
#include <alloca.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

FRAME void counted(long instructions)
{
	__asm__ volatile("1: .rept 98; nop; .endr; subs %0, %0, #100; b.gt 1b"
			 : "+r"(instructions)
			 :
			 : "cc");
}

FRAME int main(int argc, char **argv)
{
	size_t size = argc > 2 ? atol(argv[2]) : 0;
	char *ballast = memset(alloca(size), 1, size);
	__asm__ volatile("" : : "r"(ballast) : "memory");
	counted(atol(argv[1]));
	return 0;
}
