#include "heap/processor.h"

#include <elf.h>
#include <sys/uio.h>
#include <ucontext.h>

#define MAX_VECTORS_SIZE 4096 /* up to the end of AVX-512's, and APX's */
#define USER_CODE_SEGMENT 0x33

const struct processor processor = {
	/* glibc's has up to 2368 bytes. musl's is small, but its keys' values follow it. */
	.descriptor_size = 2560,
	.storage_relocation = R_X86_64_TPOFF64,
	.address_mask = UINT64_MAX,
	.mark_offset = offsetof(ucontext_t, uc_mcontext.gregs[REG_CSGSFS]),
	.mark_mask = UINT16_MAX,
	.mark = USER_CODE_SEGMENT,
};

void processor_read_vectors(const struct tracee *thread, bool is_at_call, GArray *words)
{
	uint64_t vectors[MAX_VECTORS_SIZE / sizeof(uint64_t)];
	struct iovec room = { .iov_base = vectors, .iov_len = sizeof(vectors) };
	if (!is_at_call && (!ptrace(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &room) ||
			    !ptrace(PTRACE_GETREGSET, thread->tid, NT_PRFPREG, &room)))
		g_array_append_vals(words, vectors, room.iov_len / sizeof(*vectors));
}
