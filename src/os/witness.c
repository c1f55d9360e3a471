/*
 * The whole program of a witness; see witnesses.h. It starts with all signals blocked, and writes
 * the siginfo_t of each that it gets to stdout, with its own pid in place of si_errno.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "injected/shared/system.h"

/* The entry point. It keeps nothing on the stack, which is not aligned as after a call. */
__attribute__((noreturn)) void witness_main(void);

void witness_main(void)
{
	static siginfo_t note;
	static const uint64_t all_signals = UINT64_MAX;
	system_call_for_program(prctl, PR_SET_PDEATHSIG, SIGKILL);
	system_call_for_program(prctl, PR_SET_NAME, "signal-witness");
	/* The first note is of no signal. It fails if our parent has died already. */
	for (long result = 0; result >= 0;) {
		note.si_errno = (int)system_call_for_program(getpid);
		if (system_call_for_program(write, STDOUT_FILENO, &note, sizeof(note)) < 0)
			break;
		do
			result = system_call_for_program(rt_sigtimedwait, &all_signals, &note, NULL,
							 sizeof(all_signals));
		while (result == -EINTR); /* after it was stopped */
	}
	system_call_for_program(exit_group, 1);
	__builtin_unreachable();
}
