/* For placed.c. It needs no relocation, and its code covers a whole huge page. */
#include "spin.h"

#define IN_HUGE_PAGE FRAME __attribute__((section("huge")))

__asm__(".section huge,\"ax\"\n.balign 0x200000\n.text");

static IN_HUGE_PAGE void private(void (*work)(void))
{
	work();
}

IN_HUGE_PAGE void exported(void (*work)(void))
{
	private(work);
}

__asm__(".section huge,\"ax\"\n.subsection 1\n.balign 0x200000\n.text");
