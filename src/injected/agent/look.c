#include "injected/agent/look.h"

#include "injected/agent/fatal_signal.h"
#include "injected/shared/member.h"

void look_ask(struct thread *thread, struct question question)
{
	struct agent_asker asker = { .thread_pointer = thread_descriptor() };
	uint64_t saved[CALLEE_SAVED_COUNT + SYSTEM_KEPT_VECTORS];
	if (process.settings.features & AGENT_LEAKS) {
		/* Our frames, and those of exit(), lie over dead ones with their stale pointers. */
		struct registers registers = walk_to_program(
			thread, question.type == REQUEST_EXIT ? places.libc : places.agent);
		for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++)
			saved[i] = registers.value[callee_saved_registers[i]];
		system_take_kept_vectors(saved + CALLEE_SAVED_COUNT);
		asker.sp = registers.value[REGISTER_SP];
		asker.registers =
			(struct link_range){ .start = (uint64_t)saved,
					     .end = (uint64_t)(saved + LENGTH_OF(saved)) };
		question.words[0] = (uint64_t)&asker;
		question.may_take_long = true;
	}
	member_ask(&question, NULL);
}

static void ask_for_last_look(struct thread *thread, void *unused)
{
	look_ask(thread, (struct question){ .type = REQUEST_EXIT });
}

void look_at_exit(void)
{
	if (process_is_recording() && process.settings.features & AGENT_HEAP && process_is_own())
		thread_run(ask_for_last_look, NULL);
	fatal_signal_yield();
}
