/* The inline code that adds an access to its sum; see sharing.h. All else goes to a routine. */
#include "injected/translator/models.h"
#include "injected/translator/probes.h"
#include "injected/translator/recorder.h"
#include "injected/translator/sharing.h"

/* How far a loaded value is followed, in instructions. */
#define LOOK_AHEAD 8
#define IF_BELOW 0x2
#define IF_SIGN 0x8

_Static_assert(sizeof(struct access_sum) == SHARING_LINE_SIZE / 2, "a shift gives a sum's offset");

#define STATE_PLACE(member) \
	(SHARING_STATE_PLACE + offsetof(struct sharing, member) - models_memory_size())

static bool asks_for_equality(const struct draft *draft, size_t index)
{
	for (index++; index < draft->count; index++) {
		if (draft->effects[index].reads_flags)
			return draft->effects[index].reads_only_zero_flag;
		if (draft->effects[index].writes_flags)
			break;
	}
	return false;
}

static bool is_in_frame(const struct access *access)
{
	return access->base == RSP || access->base == RBP;
}

/* What becomes of the value that an instruction has read into its register. */
static unsigned role_of_value(const struct draft *draft, size_t index, bool is_changed)
{
	uint16_t holders = draft->effects[index].registers_written;
	bool is_spilled = false;
	for (size_t i = index + 1; holders && i < draft->count && i <= index + LOOK_AHEAD; i++) {
		const struct effects *effects = &draft->effects[i];
		const struct access *access = effects->access_count ? effects->accesses : NULL;
		if (draft->instructions[i].kind == RETURN || draft->instructions[i].kind == JUMP)
			return holders & 1 << RAX && !is_changed ? ROLE_TESTS : 0;
		uint16_t base = access && access->base != NO_REGISTER ? 1 << access->base : 0;
		bool uses_it = effects->registers_needed & holders & ~base;
		/* Unoptimised code passes it through the frame. */
		if (access && is_in_frame(access) && effects->operation == OPERATION_MOVE) {
			is_spilled |= access->is_write && uses_it;
			uses_it |= !access->is_write && is_spilled;
		}
		bool adds = uses_it && effects->operation == OPERATION_ADD;
		is_changed |= adds;
		if (uses_it && effects->operation == OPERATION_COMPARE && !is_changed)
			return ROLE_TESTS;
		if ((adds || (uses_it && effects->operation == OPERATION_COMPARE)) &&
		    effects->writes_flags && asks_for_equality(draft, i))
			return ROLE_COUNTS_DOWN;
		if (uses_it && effects->operation != OPERATION_OTHER)
			holders |= effects->registers_written;
		else
			holders &= ~effects->registers_written;
	}
	return 0;
}

static unsigned role_of(const struct probing *probing, const struct access *access)
{
	const struct draft *draft = probing->draft;
	size_t index = probing->index;
	if (probing->trace->function.flags & FUNCTION_NEVER_WAITS ||
	    access->size > sizeof(uint64_t) || access->base == RSP)
		return 0;
	switch (draft->effects[index].operation) {
	case OPERATION_COMPARE:
		return ROLE_TESTS;
	case OPERATION_MOVE:
		return access->is_write ? ROLE_SETS : role_of_value(draft, index, false);
	case OPERATION_ADD:
		if (!access->is_write)
			return 0;
		return ROLE_SETS |
		       (asks_for_equality(draft, index) ? ROLE_COUNTS_DOWN
							: role_of_value(draft, index, true));
	/* Locks are taken and given back by these. */
	case OPERATION_EXCHANGE:
		return role_of_value(draft, index, false) == ROLE_TESTS &&
				       draft->instructions[draft->count - 1].kind != RETURN
			       ? 0
			       : ROLE_SETS;
	case OPERATION_COMPARE_EXCHANGE:
		return access->size == sizeof(uint64_t) ? ROLE_SETS : 0;
	default:
		return access->is_write ? ROLE_SETS : 0;
	}
}

/* With an address, if any, in r9. */
static void emit_routine(enum sharing_probe probe, unsigned detail, uint32_t site)
{
	emit_move(RSP, R10);
	emit_load(RSP, AREA_MODEL_STACK);
	EMIT(0x68); /* push $site */
	emit_u32(site);
	EMIT(0x68); /* push $probe */
	emit_u32(probe | detail << SHARING_PROBE_BITS);
	EMIT(0xe8); /* call routine */
	emit_distance(code_cache.routines[ROUTINE_SHARING]);
	emit_move(R10, RSP);
}

/* The end of an instruction whose operand is %gs:member(%r10), in the table. */
static void emit_member(unsigned field, size_t offset)
{
	EMIT(0x82 | (field & 7) << 3);
	emit_u32(offset - models_memory_size());
}

#define ON_SUM(prefix, opcode, field, member) \
	(EMIT(0x65, prefix, opcode), emit_member(field, offsetof(struct access_sum, member)))

/* With the address in r9. */
static void emit_sum(uint32_t site, unsigned roles)
{
	const uint8_t *slow = code_cache.other_at;
	EMIT(0x49, 0xff, 0xc3); /* inc %r11 */
	emit_address(R10, R9, NO_REGISTER, 1,
		     (int32_t)(sharing_site_offset(site) * SHARING_LINE_SIZE));
	EMIT(0x41, 0xd1, 0xea, 0x41, 0x81, 0xe2); /* shr %r10d; and $mask, %r10d */
	emit_u32((SHARING_TABLE_SIZE - 1) * sizeof(struct access_sum));
	ON_SUM(0x4d, 0x2b, R9, line);		       /* sub line, %r9 */
	EMIT(0x49, 0x83, 0xf9, SHARING_LINE_SIZE - 1); /* cmp $63, %r9 */
	emit_conditional_jump(IF_ABOVE, slow);
	ON_SUM(0x41, 0x81, 7, site); /* cmpl $site, site */
	emit_u32(site);
	emit_conditional_jump(IF_NOT_EQUAL, slow);
	emit_on_area(0x39, R11, /* cmp %r11, %gs:loop_until */
		     STATE_PLACE(sites_loop_until) + sharing_site_index(site) * sizeof(uint64_t));
	EMIT(0x77, 0); /* ja 1f */
	uint8_t *outside_loop = code_cache.at;
	ON_SUM(0x4d, 0x39, R11, busy_until); /* cmp %r11, busy_until */
	emit_conditional_jump(IF_BELOW, slow);
	outside_loop[-1] = code_cache.at - outside_loop; /* 1: */
	ON_SUM(0x41, 0xff, 0, count);			 /* incl count */
	emit_conditional_jump(IF_SIGN, slow);
	EMIT(0x65, 0x4e, 0x8b, 0x0c, 0xcd); /* mov %gs:bits(,%r9,8), %r9 */
	emit_u32(STATE_PLACE(bits));
	ON_SUM(0x4d, 0x09, R9, starts); /* or %r9, starts */
	emit_address(R9, R11, NO_REGISTER, 1, SHARING_BUSY_SPAN);
	ON_SUM(0x4d, 0x89, R9, busy_until); /* mov %r9, busy_until */

	code_cache_switch_half();
	ON_SUM(0x4d, 0x03, R9, line); /* add line, %r9 */
	emit_routine(SHARING_PROBE_ACCESS, roles, site);
	emit_jump(code_cache.other_at);
	code_cache_switch_half();
}

/* What changes memory in place is one write, with or without a lock. */
static bool is_summed(const struct effects *effects, size_t index)
{
	const struct access *access = &effects->accesses[index];
	return !access->is_push_or_pop && !effects->lanes.count &&
	       (access->is_write || !effects->is_locked) &&
	       !(effects->plt_stub && !access->is_write);
}

static enum function_role role_at_entry(const struct probing *probing)
{
	const struct function_place *function = &probing->trace->function;
	return probing->index || !function->is_entry ? 0 : function->flags >> FUNCTION_ROLE_SHIFT;
}

static bool returns(const struct probing *probing)
{
	return probing->draft->instructions[probing->index].kind == RETURN;
}

bool probes_sharing_is_needed(const struct probing *probing)
{
	const struct effects *effects = &probing->draft->effects[probing->index];
	bool is_needed = role_at_entry(probing) || returns(probing);
	for (size_t i = 0; i < effects->access_count; i++)
		is_needed |= is_summed(effects, i);
	return is_needed;
}

/* A site stays the same when its code gets hot, or it would seem to be in no loop for a while. */
static uint32_t counter_of(const struct probing *probing, size_t earlier_sites)
{
	if (probing->original)
		return trace_probes(probing->original)[probing->index].sharing_counter +
		       earlier_sites * SHARING_COUNTER_SIZE;
	uint32_t counter = probes_counter(probing, EVENT_READS);
	if (!earlier_sites)
		trace_probes(probing->trace)[probing->index].sharing_counter = counter;
	return counter;
}

static void emit_access(const struct probing *probing, size_t index, uint32_t counter)
{
	const struct access *access = &probing->draft->effects[probing->index].accesses[index];
	bool is_quiet =
		probing->trace->function.flags & (FUNCTION_NEVER_WAITS | FUNCTION_RUNS_THREADS);
	uint32_t site = sharing_site(counter, access->size) |
			(access->is_write ? SHARING_SITE_WRITES : 0) |
			(is_quiet ? SHARING_SITE_IS_QUIET : 0);
	emit_on_area(0x83, 7, STATE_PLACE(is_on)); /* cmpq $0, %gs:is_on */
	EMIT(0, 0x0f, 0x84, 0, 0, 0, 0);	   /* je 1f */
	uint8_t *start = code_cache.at;
	probes_load_address(probing, index);
	emit_sum(site, role_of(probing, access));
	uint32_t distance = code_cache.at - start; /* 1: */
	memcpy(start - sizeof(distance), &distance, sizeof(distance));
}

void probes_sharing(const struct probing *probing)
{
	if (role_at_entry(probing) == FUNCTION_SLEEPS)
		emit_address(R11, R11, NO_REGISTER, 1, SHARING_PAUSE);
	else if (role_at_entry(probing))
		emit_routine(SHARING_PROBE_ENTRY, role_at_entry(probing), 0);
	const struct effects *effects = &probing->draft->effects[probing->index];
	for (size_t i = 0, sites = 0; i < effects->access_count; i++) {
		if (is_summed(effects, i))
			emit_access(probing, i, counter_of(probing, sites++));
	}
	if (!returns(probing))
		return;
	emit_on_area(0x3b, RSP, STATE_PLACE(call_sp)); /* cmp %gs:call_sp, %rsp */
	emit_conditional_jump(IF_NOT_BELOW, code_cache.other_at);
	code_cache_switch_half();
	emit_routine(SHARING_PROBE_RETURN, 0, 0);
	emit_jump(code_cache.other_at);
	code_cache_switch_half();
}
