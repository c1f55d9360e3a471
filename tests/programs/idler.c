/* Takes only the CPU time that nothing else wants. */
#define _GNU_SOURCE
#include <sched.h>

int main(void)
{
	if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }))
		return 1;
	for (;;)
		__asm__ volatile(".rept 256; nop; .endr");
}
