/*
 * Built like a small busybox, without unwind tables or frame pointers: calls that never return are
 * followed by the next function, and the work is in a switch.
 */
#include <stdlib.h>

#include "spin.h"

static volatile unsigned sink;

static FRAME void step(unsigned kind)
{
	volatile unsigned local[8] = { kind };
	for (int i = 0; i < 100; i++) {
		switch ((kind + i) % 8) {
		case 0:
			sink += local[0];
			break;
		case 1:
			sink ^= local[1];
			break;
		case 2:
			sink *= 3;
			break;
		case 3:
			sink -= local[3];
			break;
		case 4:
			sink <<= 1;
			break;
		case 5:
			sink |= local[5];
			break;
		case 6:
			sink /= 7;
			break;
		case 7:
			return;
		default:
			__builtin_unreachable();
		}
	}
}

static FRAME __attribute__((noreturn)) void run_applet(unsigned kind)
{
	REPEAT_FOR(WORK_MS, 10000, step(kind + i));
	exit(0);
}

static FRAME __attribute__((noreturn)) void dispatch(unsigned kind)
{
	volatile unsigned local[8] = { kind };
	run_applet(local[0]);
}

FRAME unsigned follows_dispatch(unsigned kind)
{
	return kind + 1;
}

int main(int argc, char **argv)
{
	dispatch(argc);
}

FRAME unsigned follows_main(unsigned kind)
{
	return kind + 2;
}
