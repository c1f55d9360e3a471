#include "injected/agent/look.h"

#include "injected/shared/member.h"

void look_ask(struct thread *thread, struct question question)
{
	struct agent_asker asker = { .thread_pointer = system_thread_pointer() };
	uint64_t saved[CALLEE_SAVED_COUNT];
	if (process.settings.features & AGENT_LEAKS) {
		/* Our frames, and those of exit(), lie over dead ones with their stale pointers. */
		struct registers registers = walk_to_program(
			thread, question.type == REQUEST_EXIT ? places.libc : places.agent);
		for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++)
			saved[i] = registers.value[callee_saved_registers[i]];
		asker.sp = registers.value[REGISTER_SP];
		asker.registers =
			(struct link_range){ .start = (uint64_t)saved,
					     .end = (uint64_t)(saved + CALLEE_SAVED_COUNT) };
		question.words[0] = (uint64_t)&asker;
		question.may_take_long = true;
	}
	member_ask(&question, NULL);
}
