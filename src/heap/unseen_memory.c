#include "heap/unseen_memory.h"

#define MIB (INT64_C(1) << 20)
/* For libraries' variables and an allocator's own tables. */
#define ALLOWANCE (16 * MIB)
/* A fork's brk() heap is its parent's, which was measured. */
#define FORK_ALLOWANCE MIB
/* An allocator keeps freed memory, and rounds blocks up. */
#define OVERHEAD_FACTOR 2
/* Without every block, there is no telling how many tiny ones were rounded up. */
#define SAMPLED_OVERHEAD_FACTOR 8
#define SAMPLES_OF_DOUBT 64
#define HEAP_BYTES_PER_TABLE_BYTE 4
#define MAX_PLAUSIBLE_BYTES (INT64_C(1) << 56)

#define SEE_MAPPINGS "so its mappings were recorded by stack; see -m mmap-peak-bytes"
#define MAPS_ITSELF "it maps memory itself, as an allocator of its own does, " SEE_MAPPINGS

/* The agent's numbers may be anything. */
static int64_t peak_of(const struct agent_process *process, enum agent_resource resource)
{
	int64_t peak = process->memory->gauges[resource].peak;
	return CLAMP(peak, 0, MAX_PLAUSIBLE_BYTES);
}

static int64_t seen_bytes(const struct agent_process *process)
{
	bool wants_mappings = process->memory->settings.features & AGENT_MMAP;
	return peak_of(process, RESOURCE_HEAP) +
	       (wants_mappings ? peak_of(process, RESOURCE_MMAP) : 0);
}

/* The table of blocks has touched a page wherever small blocks ever lay, however scattered. */
static int64_t explained_bytes(const struct heap_timeline *timeline,
			       const struct agent_process *process)
{
	int64_t seen = seen_bytes(process);
	int64_t distance = (int64_t)process->sample_bytes;
	return process->inherited_bytes +
	       (distance ? seen * SAMPLED_OVERHEAD_FACTOR + distance * SAMPLES_OF_DOUBT
			 : MAX(seen * OVERHEAD_FACTOR,
			       seen + timeline->block_table_bytes * HEAP_BYTES_PER_TABLE_BYTE));
}

static bool has_mapped(const struct agent_process *process, int64_t size)
{
	return !(process->memory->settings.features & AGENT_MMAP) &&
	       peak_of(process, RESOURCE_MMAP) > size / 2;
}

static void declare(struct unseen_memory *unseen, const struct agent_process *process,
		    int64_t bytes, const char *reason)
{
	struct recording *recording = process->recording;
	int64_t size = bytes - seen_bytes(process) - process->inherited_bytes;
	if (has_mapped(process, size))
		reason = MAPS_ITSELF;
	if (!unseen->gap)
		unseen->gap = agent_process_gap(process, GAP_UNSEEN_MEMORY, reason);
	if (size > profile_gap(recording->profile, unseen->gap)->size)
		((struct gap *)profile_change(recording->profile, PROFILE_GAPS, unseen->gap))
			->size = size;
}

static void check_brk(struct unseen_memory *unseen, const struct heap_timeline *timeline,
		      const struct agent_process *process)
{
	if (llabs(timeline->memory.data - unseen->data_when_listed) < FORK_ALLOWANCE / 2)
		return;
	unseen->data_when_listed = timeline->memory.data;
	unseen->highest.brk = MAX(unseen->highest.brk, target_memory_brk_size(process->pid));
	/* The agent's counters are read last, so that they are never behind the kernel's. */
	if (unseen->highest.brk <= explained_bytes(timeline, process) + ALLOWANCE)
		return;
	unseen->has_unexplained_brk = true;
	declare(unseen, process, unseen->highest.brk,
		"its heap grew by sbrk, or by calls that bypass Tally's hooks, as from a library that was opened with RTLD_DEEPBIND");
}

/*
 * What was unmapped between two readings. The kernel's peak alone is no evidence, since it may be
 * that of files, and the peak of the mappings alone may never have been touched.
 */
static int64_t missed_bytes(const struct proc_memory *memory, const struct agent_process *process)
{
	int64_t mapped = process->memory->gauges[RESOURCE_MMAP].live;
	int64_t unmapped = peak_of(process, RESOURCE_MMAP) - CLAMP(mapped, 0, MAX_PLAUSIBLE_BYTES);
	return MAX(MIN(memory->highest_resident - memory->resident, unmapped), 0);
}

static void check_anonymous(struct unseen_memory *unseen, const struct heap_timeline *timeline,
			    const struct agent_process *process)
{
	const struct proc_memory *memory = &timeline->memory;
	unseen->highest.anonymous = MAX(unseen->highest.anonymous, memory->anonymous);
	int64_t without_blocks = memory->anonymous - timeline->block_table_bytes;
	/* Telling stacks and the agent's tables from the rest walks all of the page tables. */
	if (!unseen->gap && without_blocks - unseen->uncounted_bytes >
				    explained_bytes(timeline, process) + ALLOWANCE) {
		int64_t stacks_and_tables;
		if (!target_memory_count_stacks_and_tables(process->pid, &stacks_and_tables))
			return;
		unseen->uncounted_bytes = MAX(stacks_and_tables - timeline->block_table_bytes, 0);
	}
	int64_t bytes = without_blocks - unseen->uncounted_bytes;
	if (unseen->gap || bytes > explained_bytes(timeline, process) + ALLOWANCE)
		declare(unseen, process, bytes + missed_bytes(memory, process),
			"it may have large variables, or an allocator that maps memory by system calls of its own");
}

void unseen_memory_declare_hidden(struct unseen_memory *unseen, const struct agent_process *process)
{
	unseen->is_hidden = unseen->has_unseen_blocks = true;
	if (!unseen->gap)
		unseen->gap = agent_process_gap(
			process, GAP_UNSEEN_MEMORY,
			process->hidden_allocator == ALLOCATOR_IS_GOS
				? "Go's own heap is not seen; use Go's heap profile for that"
				: "it is stripped and its allocator cannot be found, " SEE_MAPPINGS);
}

void unseen_memory_check(struct unseen_memory *unseen, const struct heap_timeline *timeline,
			 const struct agent_process *process)
{
	check_brk(unseen, timeline, process);
	check_anonymous(unseen, timeline, process);
	if (!unseen->gap || unseen->is_hidden)
		return;
	/* The kernel shows a mapping before the agent has found its stack, so these may change. */
	unseen->has_unseen_blocks = unseen->has_unexplained_brk &&
				    peak_of(process, RESOURCE_MMAP) < unseen->highest.brk / 2;
	struct profile *profile = process->recording->profile;
	const struct gap *gap = profile_gap(profile, unseen->gap);
	if (has_mapped(process, gap->size) && !g_str_equal(gap->reason, MAPS_ITSELF))
		((struct gap *)profile_change(profile, PROFILE_GAPS, unseen->gap))->reason =
			profile_string(profile, MAPS_ITSELF);
}

void unseen_memory_bound_forks(const struct unseen_memory *unseen,
			       const struct heap_timeline *timeline,
			       const struct agent_process *process, struct footprint *bound)
{
	int64_t explained = explained_bytes(timeline, process);
	bound->anonymous = MAX(bound->anonymous, MAX(unseen->highest.anonymous, explained));
	bound->brk = MAX(bound->brk, MAX(unseen->highest.brk, explained));
}

bool unseen_memory_exceeds(pid_t pid, const struct footprint *bound)
{
	return proc_files_memory(pid).anonymous > bound->anonymous + ALLOWANCE ||
	       target_memory_brk_size(pid) > bound->brk + FORK_ALLOWANCE;
}
