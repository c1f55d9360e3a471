/*
 * Spends its time in what linkers and assemblers add: a stub of the PLT, a veneer, and code that
 * follows data. Link it with --section-start=.far=0x20000000, which is out of a call's reach.
 */
#include <stdlib.h>
#include <time.h>

#include "spin.h"

#define ROUNDS 400000

__attribute__((section(".far"))) FRAME int distant(int value)
{
	return value + 1;
}

/* It has no size, so a mapping symbol would end it. The assembler puts $d and $x around the word.
 */
void past_data(long rounds);
__asm__(".text\n"
	".p2align 2\n"
	".global past_data\n"
	"past_data:\n"
	"	b 1f\n"
	"	.word 0x12345678\n"
	"1:	subs x0, x0, #1\n"
	"	b.ne 1b\n"
	"	ret\n");

/* The instructions that it jumps over are newer than some disassemblers. */
FRAME void with_extensions(long rounds)
{
	__asm__ volatile(".arch armv8.5-a+pauth+rcpc\n"
			 "	b 1f\n"
			 "	bti jc\n"
			 "	pacibsp\n"
			 "	autia x1, sp\n"
			 "	pacdzb x2\n"
			 "	xpaci x3\n"
			 "	blraa x4, x5\n"
			 "	brabz x6\n"
			 "	retaa\n"
			 "	ldaddal w0, w1, [x2]\n"
			 "	stsetlh w3, [sp]\n"
			 "	swpab w4, w5, [x6]\n"
			 "	casl x7, xzr, [x8]\n"
			 "	caspal x0, x1, x2, x3, [x9]\n"
			 "	ldapr x10, [x11]\n"
			 "1:	subs %0, %0, #1\n"
			 "	b.ne 1b\n"
			 : "+r"(rounds)
			 :
			 : "cc");
}

FRAME int through_veneer(int value)
{
	for (int i = 0; i < 4 * ROUNDS; i++)
		value = distant(value);
	return value;
}

FRAME int through_stub(int value)
{
	for (int i = 0; i < 4 * ROUNDS; i++)
		value = abs(value);
	return value;
}

FRAME void through_vdso(void)
{
	struct timespec now;
	for (int i = 0; i < ROUNDS / 8; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* Each call returns to the first instruction of the next line. */
FRAME int main(int argc, char **argv)
{
	past_data(8 * ROUNDS);	     /* calls past_data */
	with_extensions(8 * ROUNDS); /* calls with_extensions */
	through_veneer(argc);	     /* calls through_veneer */
	through_stub(argc);	     /* calls through_stub */
	through_vdso();		     /* calls through_vdso */
	return 0;
}
