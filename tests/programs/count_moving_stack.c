/* A function copies the stack to another place and returns there, as some runtimes do. */
#include <string.h>

#include "routines.h"
#include "spin.h"

#define LIVE_SIZE 512

static char stacks[2][1 << 16] __attribute__((aligned(16)));

BURNER(burn);
/* move(distance) copies the live part of the stack, and goes on in the copy. */
ROUTINE(move, "mov %rdi, %rdx; mov %rsp, %rsi; add %rsp, %rdi; mov $512, %ecx; rep movsb;"
	      "add %rdx, %rsp; ret");
ROUTINE(inner, "call move; mov $1000, %edi; call burn; ret");
ROUTINE(middle, "call inner; mov $1000, %edi; call burn; ret");
ROUTINE(outer, "call middle; mov $1000, %edi; call burn; ret");
/* Calls outer(distance) on the stack in `start`. */
ROUTINE(enter, "push %rbx; mov %rsp, %rbx; mov start(%rip), %rsp; call outer; mov %rbx, %rsp;"
	       "pop %rbx; ret");

char *start;

FRAME int main(int argc, char **argv)
{
	int from = strcmp(argv[1], "down") == 0;
	start = stacks[from] + sizeof(stacks[0]) - LIVE_SIZE;
	enter(stacks[!from] - stacks[from]);
	burn(1000);
	return 0;
}
