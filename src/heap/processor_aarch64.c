#include "heap/processor.h"

#include <elf.h>

#include "injected/agent/signal_types.h"

/* A call leaves the lower halves of these unchanged. */
#define FIRST_KEPT_VECTOR 8
#define LAST_KEPT_VECTOR 15

const struct processor processor = {
	.attach_refusal =
		"cannot attach tally heap on AArch64; start the program with tally heap -- COMMAND",
	/* In glibc's, that word is the head of an empty list of robust mutexes. */
	.descriptor_below = 2304,
	.descriptor_size = 1280,
	.has_storage_above = true,
	.storage_relocation = R_AARCH64_TLS_TPREL,
	.address_mask = UINT64_MAX >> 8,
	.mark_offset = offsetof(ucontext_t, uc_mcontext.__reserved),
	.mark_mask = UINT64_MAX,
	.mark = SIGNAL_VECTORS_MARK,
	.marks_all_contexts = true,
};

/* What SVE adds to them holds only copies on their way from memory to memory. */
void processor_read_vectors(const struct tracee *thread, bool is_at_call, GArray *words)
{
	struct user_fpsimd_struct state;
	if (tracee_read_set(thread, NT_PRFPREG, &state, sizeof(state)) < sizeof(state.vregs))
		return;
	if (!is_at_call)
		g_array_append_vals(words, state.vregs, sizeof(state.vregs) / (sizeof(uint64_t)));
	for (size_t i = FIRST_KEPT_VECTOR; is_at_call && i <= LAST_KEPT_VECTOR; i++)
		g_array_append_vals(words, &state.vregs[i], 1);
}
