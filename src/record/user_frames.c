#include "record/user_frames.h"

#include "injected/python/merge.h"
#include "link/agent_process.h"
#include "link/mapped_agent.h"
#include "record/python_frames.h"
#include "runtimes/jit_code.h"
#include "unwind/walk.h"

#define MAX_AGENT_FRAME_SIZE (64 << 10)

/* A frame's `code` is its mapping, and its id is its location. */
struct sample_walk {
	struct walk walk; /* comes first */
	struct sites *sites;
	struct address_space *space;
	const struct live_process *process;
	const struct captured_sample *sample;
	GArray *locations;
	GArray *python_hosts; /* or NULL */
	GArray *frames;	      /* or NULL; gets whole frames, and `locations` nothing */
	size_t max_frames;
	bool is_early; /* it may change nothing */
	bool has_given_up;
};

/* NULL if the site still needs work, which an early walk must leave. */
static const struct site *find_site(struct sample_walk *state, const struct mapping *mapping,
				    const struct walk_frame *frame, bool after_guess)
{
	uint64_t pc = frame->registers.value[REGISTER_PC];
	if (state->is_early) {
		const struct site *known = sites_find(state->sites, mapping, pc, frame->is_return);
		return known && (!after_guess || known->is_call_checked) ? known : NULL;
	}
	struct site *site = sites_get(state->sites, mapping, pc, frame->is_return);
	if (after_guess)
		site_check_call(site, mapping->module);
	return site;
}

static bool is_in_agent(const struct sample_walk *state, const struct walk_frame *frame)
{
	return live_process_is_in_agent(state->process, frame->registers.value[REGISTER_PC]);
}

bool user_frames_is_agents_file(const struct mapping *mapping)
{
	return strstr(strrchr(mapping->module->path, '/') ?: "", AGENT_FILE_NAME);
}

static uint64_t offset_in_agent(const struct sample_walk *state, const struct walk_frame *frame)
{
	return frame->registers.value[REGISTER_PC] - frame->is_return - state->process->agent_start;
}

/* The freestanding agent lies in memory of no file, and we have its tables ourselves. */
static bool describe_in_agent(const struct sample_walk *state, struct walk_frame *frame)
{
	uint64_t offset = offset_in_agent(state, frame);
	frame->code = NULL;
	frame->id = 0;
	if (mapped_agent_is_signal_return(offset + frame->is_return)) {
		frame->rule = (struct unwind_rule){ .kind = RULE_SIGNAL_RETURN };
		frame->flags = FRAME_OF_SIGNAL;
		return true;
	}
	struct fde fde;
	if (!mapped_agent_find_fde(offset, &fde))
		return false;
	frame->rule = unwind_rule_at(&fde, offset);
	frame->flags = fde.is_signal_frame ? FRAME_OF_SIGNAL : FRAME_FOLLOWS_CALL;
	return true;
}

static bool describe(struct walk *walk, struct walk_frame *frame, bool after_guess)
{
	struct sample_walk *state = (struct sample_walk *)walk;
	const struct mapping *mapping = address_space_find(
		state->space, frame->registers.value[REGISTER_PC] - frame->is_return);
	if (is_in_agent(state, frame) && (!mapping || mapping->module->is_anonymous))
		return describe_in_agent(state, frame);
	if (!mapping)
		return false;
	frame->code = mapping;
	const struct module *module = mapping->module;
	if (state->process->jit && module->is_anonymous) {
		frame->flags = FRAME_GENERATED | FRAME_GUESSED | FRAME_FOLLOWS_CALL;
		state->has_given_up |= state->is_early;
		return !state->is_early;
	}
	const struct site *site = find_site(state, mapping, frame, after_guess);
	if (!site) {
		state->has_given_up = true;
		return false;
	}
	frame->rule = site->rule;
	frame->id = site->location;
	frame->flags = site->flags | (module->is_anonymous ? FRAME_GUESSED
				      : module->file	   ? 0
							   : FRAME_UNREADABLE);
	return true;
}

static uint64_t address_in_file(const struct mapping *mapping, uint64_t address)
{
	return image_file_address_of(mapping->module->file,
				     address - mapping->start + mapping->offset);
}

static enum unwind_status step_full(struct walk *walk, const struct walk_frame *frame,
				    struct registers *registers)
{
	const struct mapping *mapping = frame->code;
	uint64_t address = mapping ? address_in_file(mapping, frame->registers.value[REGISTER_PC] -
								      frame->is_return)
				   : offset_in_agent((struct sample_walk *)walk, frame);
	struct fde fde;
	if (mapping ? !frame_table_find(mapping->module->frame_table, address, &fde)
		    : !mapped_agent_find_fde(address, &fde))
		return UNWIND_MALFORMED;
	return unwind_step_full(&fde, address, registers, walk->memory);
}

static bool read_code(struct walk *walk, const struct walk_frame *frame, uint64_t address,
		      uint8_t *bytes, size_t size)
{
	const struct mapping *mapping = frame->code;
	const struct image_file *file = mapping->module->file;
	return file &&
	       image_file_read(file, address_in_file(mapping, address), bytes, size) == size;
}

static bool keep(struct walk *walk, const struct walk_frame *frame)
{
	const struct sample_walk *state = (struct sample_walk *)walk;
	if (state->frames)
		return g_array_append_vals(state->frames, frame, 1)->len < state->max_frames;
	if (is_in_agent(state, frame))
		return true;
	const uint64_t *values = frame->registers.value;
	const struct captured_sample *sample = state->sample;
	bool is_blurred = !CALL_PUSHED_SIZE && values[REGISTER_PC] == sample->blurred_return;
	g_array_append_vals(state->locations, is_blurred ? &sample->blurred_location : &frame->id,
			    1);
	if (state->python_hosts)
		g_array_append_vals(
			state->python_hosts,
			&(struct python_host_frame){ values[REGISTER_SP],
						     values[REGISTER_PC] - frame->is_return },
			1);
	return true;
}

static const struct walk_host host = {
	.describe = describe,
	.step_full = step_full,
	.read_code = read_code,
	.keep = keep,
};

/* Generated code means something else in each process, and from time to time. */
static void describe_generated(struct walk *walk, struct walk_frame *frame)
{
	const struct sample_walk *state = (struct sample_walk *)walk;
	if (frame->flags & FRAME_GENERATED)
		jit_code_describe(state->process->jit, frame, walk->memory, state->sample->tid,
				  state->sample->time);
}

static bool start(struct sample_walk *state, struct stack_copy *stack)
{
	state->walk.host = &host;
	state->walk.runtime = state->process->jit ? describe_generated : NULL;
	state->walk.memory = &stack->view;
	*walk_first_registers(&state->walk) = state->sample->registers;
	return walk_start(&state->walk);
}

bool user_frames_lacks_pointer(const struct walk_frame *frame)
{
	const struct unwind_rule *rule = &frame->rule;
	return !(frame->registers.known & REGISTER_BIT(REGISTER_FP)) &&
	       (rule->kind == RULE_FULL ||
		(rule->kind == RULE_PLAIN && rule->cfa_register == REGISTER_FP));
}

bool user_frames_lacks_return(const struct walk_frame *frame)
{
	return !frame->is_return && frame->rule.kind == RULE_PLAIN &&
	       !saved_return_slot(frame->rule.saved) &&
	       !(frame->registers.known & REGISTER_BIT(REGISTER_RETURN));
}

/* Its frame pointer then leads to the program's stack. The agent may be another recorder's. */
static bool is_agents_switch_of_stacks(const struct sample_walk *state,
				       const struct walk_frame *frame)
{
	const struct mapping *mapping = frame->code;
	const uint64_t *values = frame->registers.value;
	return frame->rule.kind == RULE_PLAIN && frame->rule.cfa_register == REGISTER_FP &&
	       values[REGISTER_FP] - values[REGISTER_SP] > MAX_AGENT_FRAME_SIZE &&
	       (is_in_agent(state, frame) || (mapping && user_frames_is_agents_file(mapping)));
}

static enum cut_reason finish(struct sample_walk *state, const struct stack_copy *stack)
{
	enum walk_status status = walk_to_end(&state->walk);
	if (status != WALK_AT_ENTRY && state->sample->is_still_waiting &&
	    (user_frames_lacks_pointer(state->walk.frame) ||
	     user_frames_lacks_return(state->walk.frame)))
		return stack->reason_if_short;
	if (status != WALK_AT_ENTRY && !state->sample->is_still_waiting &&
	    is_agents_switch_of_stacks(state, state->walk.frame))
		return CUT_AGENT_STACK;
	switch (status) {
	case WALK_AT_ENTRY:
		return CUT_NONE;
	case WALK_NO_UNWIND_INFO:
		return CUT_NO_UNWIND_INFO;
	case WALK_STACK_UNREADABLE:
		return stack->reason_if_short;
	case WALK_CODE_UNREADABLE:
		return CUT_IMAGE_UNREADABLE;
	default:
		return CUT_BAD_UNWIND_INFO;
	}
}

bool user_frames_list(struct recording *recording, struct live_process *process,
		      const struct captured_sample *sample, struct stack_copy *stack,
		      size_t max_count, GArray *frames)
{
	if (!address_space_find(&process->space, sample->registers.value[REGISTER_PC]))
		tasks_reread_maps(recording->tasks, process);
	struct sample_walk state = { .sites = recording->sites,
				     .space = &process->space,
				     .process = process,
				     .sample = sample,
				     .frames = g_array_set_size(frames, 0),
				     .max_frames = max_count };
	return start(&state, stack) && walk_to_end(&state.walk) == WALK_AT_ENTRY;
}

struct early_walk user_frames_find_early(struct recording *recording,
					 struct captured_sample *sample, GArray *locations)
{
	const struct live_thread *thread = tasks_find(recording->tasks, sample->tid);
	if (!thread || !thread->process->command.was_sampled || !sample->has_user_state ||
	    sample->is_foreign_abi || sample->is_still_waiting || thread->process->python)
		return (struct early_walk){ 0 };
	/* A search remembers its last result. */
	struct address_space space = thread->process->space;
	struct sample_walk state = { .sites = recording->sites,
				     .space = &space,
				     .process = thread->process,
				     .sample = sample,
				     .locations = locations,
				     .is_early = true };
	if (!start(&state, &sample->stack))
		return (struct early_walk){ 0 };
	uint32_t first = locations->len;
	enum cut_reason cut = finish(&state, &sample->stack);
	return (struct early_walk){ .version = state.has_given_up ? 0 : space.version,
				    .cut = cut,
				    .locations = locations,
				    .first = first,
				    .count = locations->len - first };
}

enum cut_reason user_frames_add(struct recording *recording, struct live_process *process,
				const struct captured_sample *sample, struct stack_copy *stack,
				GArray *locations)
{
	const struct early_walk *early = sample->early_walk;
	if (early && early->version && early->version == process->space.version) {
		g_array_append_vals(locations,
				    &g_array_index(early->locations, uint32_t, early->first),
				    early->count);
		return early->cut;
	}
	uint64_t pc = sample->registers.value[REGISTER_PC];
	if (!address_space_find(&process->space, pc)) {
		/* Inside execve, the registers are still those of the program that has gone. */
		if (sample->in_kernel && !process->command.was_sampled)
			return CUT_NONE;
		/* Code that mremap() moved is announced by no event. */
		tasks_reread_maps(recording->tasks, process);
	}
	tasks_read_command(recording->tasks, process);

	struct sample_walk state = { .sites = recording->sites,
				     .space = &process->space,
				     .process = process,
				     .sample = sample,
				     .locations = locations };
	if (!start(&state, stack)) {
		g_array_append_val(locations, sites_get(state.sites, NULL, pc, false)->location);
		return CUT_IMAGE_UNREADABLE;
	}
	if (process->python) {
		g_autoptr(GArray) hosts =
			g_array_new(false, false, sizeof(struct python_host_frame));
		state.python_hosts = hosts;
		enum cut_reason cut = finish(&state, stack);
		return python_frames_add(recording, process, sample, stack, hosts, locations, cut);
	}
	if (!sample->is_foreign_abi)
		return finish(&state, stack);
	keep(&state.walk, state.walk.frame);
	return CUT_FOREIGN_ABI;
}
