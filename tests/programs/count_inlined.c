/* Two callers use different parts of one function, which a count's contexts do not tell. */
#include "spin.h"

static volatile int sink;

static INLINED void inner(void)
{
	for (int i = 0; i < 100; i++)
		sink += i;
}

FRAME void shared(int uses_inner)
{
	if (uses_inner)
		inner();
	sink++;
}

FRAME void without_inlined(int rounds)
{
	for (int i = 0; i < rounds; i++)
		sink++;
}

FRAME void alone(void)
{
	sink++;
	for (int i = 0; i < 2; i++)
		inner();
}

#define BOTH_CALL(function)                \
	FRAME void first_##function(void)  \
	{                                  \
		function(0);               \
	}                                  \
	FRAME void second_##function(void) \
	{                                  \
		function(1);               \
	}                                  \
	FRAME void both_##function(void)   \
	{                                  \
		first_##function();        \
		second_##function();       \
	}

BOTH_CALL(shared)
BOTH_CALL(without_inlined)

int main(void)
{
	both_shared();
	both_without_inlined();
	alone();
	return 0;
}
