#include "record/stack_walker.h"

#include "target/hotspot.h"
#include "unwind/code_x86_64.h"

/* Only signal frames may fail to move up the stack, so this bounds a walk through wrong data. */
#define MAX_SIDESTEPS 256
#define MAX_DEPTH (1 << 20)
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

/* The state of one walk. `site` is a copy, since finding another site may move it. */
struct walk {
	struct sites *sites;
	struct address_space *space;
	struct jit_code *jit;
	const struct captured_sample *sample;
	struct stack_copy *stack;
	struct registers registers;
	const struct mapping *mapping;
	struct site site;
	bool is_early;
	bool has_given_up;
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

static enum unwind_status step_by_rule(const struct walk *walk, struct registers *caller)
{
	if (walk->site.rule.kind != RULE_FULL)
		return unwind_step(&walk->site.rule, caller, &walk->stack->view);
	const struct module *module = walk->mapping->module;
	uint64_t address =
		image_file_address_of(module->file, walk->site.offset - walk->site.is_return);
	struct fde fde;
	if (!frame_table_find(module->frame_table, address, &fde))
		return UNWIND_MALFORMED;
	return unwind_step_full(&fde, address, caller, &walk->stack->view);
}

static struct unwind_rule rule_in_jit(enum jit_frame_kind kind, const struct registers *registers)
{
	bool has_pointer = registers->value[REGISTER_FP] == registers->value[REGISTER_SP];
	if (kind == JIT_FRAME_NOT_BUILT || (kind == JIT_FRAME_TRAMPOLINE && !has_pointer))
		return (struct unwind_rule){ kind == JIT_FRAME_NOT_BUILT ? WORD_SIZE
									 : 2 * WORD_SIZE,
					     RULE_PLAIN, .cfa_register = REGISTER_SP };
	return UNWIND_FRAME_POINTER_RULE;
}

/* Generated code means something else in each process, and from time to time. */
static void enter_jit(struct walk *walk, bool is_return)
{
	const uint64_t *values = walk->registers.value;
	struct jit_place place =
		jit_code_find(walk->jit, values[REGISTER_PC], is_return, walk->sample->time);
	uint64_t method;
	if (place.kind == JIT_FRAME_INTERPRETED &&
	    memory_read(&walk->stack->view, values[REGISTER_FP] + HOTSPOT_METHOD_SLOT, &method))
		place.location =
			jit_code_find_method(walk->jit, walk->space, walk->sample->tid, method)
				?: place.location;
	walk->site = (struct site){ .is_return = is_return,
				    place.location,
				    .rule = rule_in_jit(place.kind, &walk->registers) };
}

static bool is_in_jit(const struct walk *walk, const struct mapping *mapping)
{
	return walk->jit && mapping && mapping->module->is_anonymous;
}

/* For an early walk, which may change nothing: NULL if the site still needs work. */
static const struct site *find_known(const struct walk *walk, const struct mapping *mapping,
				     uint64_t pc, bool is_return, bool is_guess)
{
	const struct site *site =
		is_in_jit(walk, mapping) ? NULL : sites_find(walk->sites, mapping, pc, is_return);
	return site && (!is_guess || site->flags & SITE_CALL_CHECKED) ? site : NULL;
}

/* Moves to the caller if it is in code; after a guess, only if a call comes just before it. */
static bool move_to_caller(struct walk *walk, const struct registers *caller, bool is_guess)
{
	bool is_return = !(walk->site.flags & SITE_SIGNAL_FRAME);
	uint64_t pc = caller->value[REGISTER_PC];
	const struct mapping *mapping = address_space_find(walk->space, pc - is_return);
	if (!mapping)
		return false;
	const struct site *known =
		walk->is_early ? find_known(walk, mapping, pc, is_return, is_guess) : NULL;
	if (walk->is_early && !known) {
		walk->has_given_up = true;
		return false;
	}
	if (is_in_jit(walk, mapping)) {
		walk->registers = *caller;
		walk->mapping = mapping;
		enter_jit(walk, is_return);
		return true;
	}
	struct site copy;
	if (known)
		copy = *known;
	struct site *site = known ? &copy : sites_get(walk->sites, mapping, pc, is_return);
	bool was_planted = (site->flags & SITE_SIGNAL_FRAME) || site->rule.kind == RULE_ENTRY;
	if (is_guess && !was_planted && !site_follows_call(site, mapping->module))
		return false;
	walk->registers = *caller;
	walk->mapping = mapping;
	walk->site = *site;
	return true;
}

static enum cut_reason step(struct walk *walk)
{
	const struct module *module = walk->mapping->module;
	if (!module->file && !module->is_anonymous)
		return CUT_IMAGE_UNREADABLE;
	bool is_guess = (walk->site.flags & SITE_GUESSED) || module->is_anonymous;
	struct registers caller = walk->registers;
	enum unwind_status status = step_by_rule(walk, &caller);
	if (status == UNWIND_OK && move_to_caller(walk, &caller, is_guess))
		return CUT_NONE;

	caller = walk->registers;
	if (is_guess &&
	    unwind_step(&UNWIND_FRAME_POINTER_RULE, &caller, &walk->stack->view) == UNWIND_OK &&
	    move_to_caller(walk, &caller, true))
		return CUT_NONE;
	if (status == UNWIND_UNREADABLE)
		return walk->stack->reason_if_short;
	return is_guess ? CUT_NO_UNWIND_INFO : CUT_BAD_UNWIND_INFO;
}

/* A new thread leaves clone() with a result of 0, on a stack that has no frames yet. */
static bool is_newborn_thread(const struct walk *walk)
{
	const struct image_file *file = walk->mapping->module->file;
	uint8_t code[CODE_SYSTEM_CALL_SIZE];
	/* The system call leaves its return address in %rcx, and the next few instructions keep it.
	 */
	uint64_t distance =
		walk->registers.value[REGISTER_PC] - walk->registers.value[REGISTER_RCX];
	return file && walk->registers.value[REGISTER_RAX] == 0 && distance < 32 &&
	       image_file_read(file,
			       image_file_address_of(file, walk->site.offset) - distance -
				       sizeof(code),
			       code, sizeof(code)) == sizeof(code) &&
	       code_is_system_call(code);
}

/* Some libraries start a coroutine in a function that cannot return, with 0 for its caller. */
static bool is_coroutine_entry(const struct walk *walk)
{
	struct registers caller = walk->registers;
	return (walk->site.flags & SITE_LAST_CALL) && step_by_rule(walk, &caller) == UNWIND_OK &&
	       !caller.value[REGISTER_PC];
}

static enum cut_reason unwind(struct walk *walk, GArray *locations)
{
	for (size_t sidesteps = 0, limit = locations->len + MAX_DEPTH;
	     sidesteps < MAX_SIDESTEPS && locations->len < limit;) {
		g_array_append_val(locations, walk->site.location);
		if (walk->site.rule.kind == RULE_ENTRY)
			return CUT_NONE;
		uint64_t sp = walk->registers.value[REGISTER_SP];
		enum cut_reason reason = step(walk);
		if (reason != CUT_NONE) {
			bool is_guessed_leaf =
				!walk->site.is_return && (walk->site.flags & SITE_GUESSED);
			bool is_entry = is_guessed_leaf ? is_newborn_thread(walk)
							: is_coroutine_entry(walk);
			return is_entry ? CUT_NONE : reason;
		}
		sidesteps += walk->registers.value[REGISTER_SP] <= sp;
	}
	return CUT_BAD_UNWIND_INFO;
}

struct early_walk stack_walker_walk_early(struct recording *recording,
					  struct captured_sample *sample, GArray *locations)
{
	const struct live_thread *thread = tasks_find(recording->tasks, sample->tid);
	if (!thread || !thread->process->has_command || !sample->has_user_state ||
	    sample->is_foreign_abi || sample->is_still_waiting)
		return (struct early_walk){ 0 };
	struct address_space space = thread->process->space;
	uint64_t pc = sample->registers.value[REGISTER_PC];
	struct walk walk = { recording->sites,
			     &space,
			     thread->process->jit,
			     sample,
			     &sample->stack,
			     sample->registers,
			     address_space_find(&space, pc),
			     .is_early = true };
	const struct site *leaf =
		walk.mapping ? find_known(&walk, walk.mapping, pc, false, false) : NULL;
	if (!leaf)
		return (struct early_walk){ 0 };
	walk.site = *leaf;
	uint32_t first = locations->len;
	enum cut_reason cut = unwind(&walk, locations);
	return (struct early_walk){ walk.has_given_up ? 0 : space.version, cut, locations, first,
				    locations->len - first };
}

static enum cut_reason add_user_frames(struct stack_walker *walker, struct live_process *process,
				       const struct captured_sample *sample,
				       struct stack_copy *stack)
{
	const struct early_walk *early = sample->early_walk;
	if (early && early->version && early->version == process->space.version) {
		g_array_append_vals(walker->locations,
				    &g_array_index(early->locations, uint32_t, early->first),
				    early->count);
		return early->cut;
	}
	struct walk walk = {
		.sites = walker->recording->sites,
		.space = &process->space,
		.sample = sample,
		.stack = stack,
		.registers = sample->registers,
	};
	uint64_t pc = sample->registers.value[REGISTER_PC];
	walk.mapping = address_space_find(walk.space, pc);
	/* Inside execve, the registers are still those of the program that has gone. */
	if (!walk.mapping && sample->in_kernel && !process->has_command)
		return CUT_NONE;
	/* Code that mremap() moved is announced by no event. */
	if (!walk.mapping && tasks_reread_maps(walker->recording->tasks, process))
		walk.mapping = address_space_find(walk.space, pc);
	tasks_read_command(walker->recording->tasks, process);

	walk.jit = process->jit;
	if (is_in_jit(&walk, walk.mapping))
		enter_jit(&walk, false);
	else
		walk.site = *sites_get(walk.sites, walk.mapping, pc, false);
	if (walk.mapping && !sample->is_foreign_abi)
		return unwind(&walk, walker->locations);
	g_array_append_val(walker->locations, walk.site.location);
	return walk.mapping ? CUT_FOREIGN_ABI : CUT_IMAGE_UNREADABLE;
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

bool stack_walker_is_in_interrupt(struct stack_walker *walker, const struct captured_sample *sample)
{
	for (size_t i = 1; i < sample->kernel_depth; i++) {
		const char *name = name_at(
			walker->recording->profile,
			sites_in_kernel(walker->recording->sites, sample->kernel_frames[i] - 1));
		if (g_str_has_prefix(name, "asm_") || strstr(name, "softirq"))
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
		uint32_t location = sites_in_kernel(walker->recording->sites,
						    sample->kernel_frames[i] - (i > 0));
		bool is_wait = sample->source == CAPTURED_WAIT;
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
	add_kernel_frames(walker, sample);
	*cut = sample->has_user_state ? add_user_frames(walker, process, sample, stack) : CUT_NONE;
	if (sample->precise_pc)
		correct_leaf(walker, process, sample->precise_pc);
	if (!locations->len)
		*cut = CUT_UNKNOWN;
	if (*cut != CUT_NONE) {
		uint32_t root = cut_root_location(walker, *cut);
		g_array_append_val(locations, root);
	}
	return intern_stack(walker->recording->profile, locations,
			    walker->remembered[sample->tid % REMEMBERED_STACKS]);
}
