/* Copies a young process's arguments with a sample, since it may be gone before /proc is read. */
#pragma once

#include "shared.h"

#define MAX_AGE_FOR_ARGUMENTS 200000000UL /* of CPU time; the recorder comes by sooner */

/* Of the last process on this CPU whose arguments were copied. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, unsigned int);
	__type(value, unsigned long);
} argument_owners SEC(".maps");

/* Returns how many records it added. Half of a command could hide that a word is secret. */
__noinline int copy_arguments(unsigned int pid, unsigned int stream)
{
	const struct task_struct *task = (const void *)bpf_get_current_task();
	if (BPF_CORE_READ(task, se.sum_exec_runtime) > MAX_AGE_FOR_ARGUMENTS)
		return 0;
	unsigned long start = BPF_CORE_READ(task, mm, arg_start);
	unsigned long size = BPF_CORE_READ(task, mm, arg_end) - start;
	unsigned long owner = start ^ (unsigned long)pid << 32;
	unsigned long *last = bpf_map_lookup_elem(&argument_owners, &(unsigned int){ 0 });
	if (!last || *last == owner || size > SAMPLER_PAGE_SIZE)
		return 0;
	*last = owner;
	struct sampler_page *page = reserve_record(sizeof(*page));
	if (!page)
		return 0;
	page->record = (struct sampler_record){ SAMPLER_ARGUMENTS, stream };
	page->address = start;
	asm volatile("" : "+r"(size)); /* the verifier must see the bound on this very register */
	bool is_read = size <= SAMPLER_PAGE_SIZE &&
		       !bpf_probe_read_user(page->bytes, size, (const void *)start);
	page->size = is_read ? size : 0;
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return 1;
}
