#include "record/stack_walker.h"

#include "record/user_frames.h"

#define REMEMBERED_STACKS 64

struct remembered_frame {
	uint32_t location;
	uint32_t stack;
};

struct stack_walker {
	struct recording *recording;
	GArray *locations;		       /* of the sample at hand, the innermost first */
	GArray *remembered[REMEMBERED_STACKS]; /* each thread's last stack, the outermost first */
	uint32_t cut_roots[CUT_REASON_COUNT];
};

struct stack_walker *stack_walker_new(struct recording *recording)
{
	struct stack_walker *walker = g_new0(struct stack_walker, 1);
	walker->recording = recording;
	walker->locations = g_array_new(false, false, sizeof(uint32_t));
	for (size_t i = 0; i < REMEMBERED_STACKS; i++)
		walker->remembered[i] = g_array_new(false, false, sizeof(struct remembered_frame));
	return walker;
}

void stack_walker_free(struct stack_walker *walker)
{
	g_array_unref(walker->locations);
	for (size_t i = 0; i < REMEMBERED_STACKS; i++)
		g_array_unref(walker->remembered[i]);
	g_free(walker);
}

static uint32_t cut_root_location(struct stack_walker *walker, enum cut_reason reason)
{
	struct profile *profile = walker->recording->profile;
	if (!walker->cut_roots[reason])
		walker->cut_roots[reason] =
			profile_stack(profile, profile_cut_root(profile, reason))->location;
	return walker->cut_roots[reason];
}

/* A thread's stacks mostly differ near the leaf, so the part shared with the last is not looked up.
 */
static uint32_t intern_stack(struct profile *profile, const GArray *locations, GArray *remembered)
{
	size_t shared = MIN(remembered->len, locations->len);
	g_array_set_size(remembered, locations->len);
	uint32_t stack = 0;
	for (size_t depth = 0; depth < locations->len; depth++) {
		uint32_t location = g_array_index(locations, uint32_t, locations->len - 1 - depth);
		struct remembered_frame *frame =
			&g_array_index(remembered, struct remembered_frame, depth);
		if (depth >= shared || frame->location != location) {
			shared = 0;
			*frame = (struct remembered_frame){ location, profile_push(profile, stack,
										   location) };
		}
		stack = frame->stack;
	}
	return stack;
}

static const char *name_at(const struct profile *profile, uint32_t location)
{
	const struct frame *frame =
		profile_frame(profile, profile_location(profile, location)->frame);
	return frame->function ? profile_function(profile, frame->function)->name : "";
}

static uint32_t kernel_location(struct stack_walker *walker, const struct captured_sample *sample,
				size_t depth)
{
	uint64_t address = depth ? sample->kernel_frames[depth] - 1
				 : sample->precise_pc ?: sample->kernel_frames[0];
	return sites_in_kernel(walker->recording->sites, address);
}

const char *stack_walker_kernel_name(struct stack_walker *walker,
				     const struct captured_sample *sample, size_t depth)
{
	return name_at(walker->recording->profile, kernel_location(walker, sample, depth));
}

/* The ways into the kernel from itself are named asm_* on x86-64, and el1h_* on AArch64. */
bool stack_walker_is_in_interrupt(struct stack_walker *walker, const struct captured_sample *sample)
{
	for (size_t i = 1; i < sample->kernel_depth; i++) {
		const char *name = stack_walker_kernel_name(walker, sample, i);
		if (g_str_has_prefix(name, "asm_") || g_str_has_prefix(name, "el1h_") ||
		    strstr(name, "softirq"))
			return true;
	}
	return false;
}

/* Our own way in, and the scheduler's insides, say nothing about why a thread was there. */
static bool is_plumbing(const struct profile *profile, uint32_t location, bool is_wait)
{
	static const char *const prefixes[] = {
		"bpf_",		  "__bpf_",	  "perf_trace_",       "perf_call_bpf",
		"trace_call_bpf", "__traceiter_", "finish_task_switch"
	};
	const char *name = name_at(profile, location);
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(name, prefixes[i]))
			return true;
	}
	return is_wait && (g_str_has_prefix(name, "schedule") || g_str_equal(name, "__schedule"));
}

static void add_kernel_frames(struct stack_walker *walker, const struct captured_sample *sample)
{
	uint32_t previous = 0;
	for (size_t i = 0; i < sample->kernel_depth; i++) {
		uint32_t location = kernel_location(walker, sample, i);
		bool is_wait = sample->source == CAPTURED_WAIT || sample->source == CAPTURED_WAKE;
		if (!previous && (is_wait || sample->is_from_tracepoint) &&
		    is_plumbing(walker->recording->profile, location, is_wait))
			continue;
		/* Where addresses are hidden, the whole kernel is one frame. */
		if (location != previous ||
		    profile_location(walker->recording->profile, location)->address)
			g_array_append_val(walker->locations, location);
		previous = location;
	}
}

/* The thread has run on a little since such an event, and is unwound from where it got to. */
static void correct_leaf(struct stack_walker *walker, struct live_process *process, uint64_t pc)
{
	const struct mapping *mapping = address_space_find(&process->space, pc);
	if (mapping && !mapping->module->is_anonymous && walker->locations->len)
		g_array_index(walker->locations, uint32_t, 0) =
			sites_get(walker->recording->sites, mapping, pc, false)->location;
}

uint32_t stack_walker_walk(struct stack_walker *walker, struct live_process *process,
			   struct captured_sample *sample, enum cut_reason *cut)
{
	return stack_walker_walk_in(walker, process, sample, &sample->stack, cut);
}

uint32_t stack_walker_walk_in(struct stack_walker *walker, struct live_process *process,
			      const struct captured_sample *sample, struct stack_copy *stack,
			      enum cut_reason *cut)
{
	GArray *locations = g_array_set_size(walker->locations, 0);
	/* How the kernel preempts a thread, or wakes another for it, is always the same. */
	bool is_kernel_routine = sample->is_preempted || sample->source == CAPTURED_WAKE;
	if (!is_kernel_routine)
		add_kernel_frames(walker, sample);
	*cut = sample->has_user_state
		       ? user_frames_add(walker->recording, process, sample, stack, locations)
		       : CUT_NONE;
	if (sample->precise_pc && !sample->in_kernel)
		correct_leaf(walker, process, sample->precise_pc);
	if (is_kernel_routine && !locations->len)
		add_kernel_frames(walker, sample);
	if (!locations->len)
		*cut = CUT_UNKNOWN;
	if (*cut != CUT_NONE) {
		uint32_t root = cut_root_location(walker, *cut);
		g_array_append_val(locations, root);
	}
	return intern_stack(walker->recording->profile, locations,
			    walker->remembered[sample->tid % REMEMBERED_STACKS]);
}
