/* Usage: lines ROUNDS. Tests find its lines by the words in their comments. */
#include <stdlib.h>

#include "spin.h"

static volatile unsigned long sink;

static INLINED unsigned long mix(unsigned long value)
{
	return (value * value / (sink | 7) + 1) * value * value * value; /* inlined */
}

FRAME void leaf(void)
{
	for (int i = 0; i < 100; i++) /* leaf loop */
		sink += i;
}

static void (*volatile chosen)(void) = leaf;

FRAME void nested(int rounds)
{
	for (int i = 0; i < rounds; i++) {
		for (int j = 0; j < 300; j++)
			sink = mix(j); /* inner body */
		leaf();		       /* direct call */
		chosen();	       /* indirect call */
	}
}

/* The rare case is moved to the end and jumps back, which is no loop. */
FRAME void straight(int rare)
{
	if (__builtin_expect(rare, 0))
		sink = rand();
	sink++;
	leaf();
	sink++;
}

FRAME void interpret(const char *program)
{
	for (;; program++) {
		switch (*program) {
		case 'a':
			sink += 3; /* case */
			break;
		case 'b':
			sink *= 5;
			break;
		case 'c':
			sink ^= 9;
			break;
		case 'd':
			sink >>= 1;
			break;
		case 'e':
			sink -= 11;
			break;
		default:
			return;
		}
	}
}

FRAME int main(int argc, char **argv)
{
	nested(atoi(argv[1])); /* main call */
	straight(argc > 2);
	interpret("abcdeabcde");
	return 0;
}
