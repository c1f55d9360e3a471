#include "injected/translator/probes.h"

#include "injected/translator/recorder.h"

static const struct effects *effects_of(const struct probing *probing)
{
	return &probing->draft->effects[probing->index];
}

static const struct instruction *instruction_of(const struct probing *probing)
{
	return &probing->draft->instructions[probing->index];
}

static bool passes_flags_on(const struct instruction *instruction)
{
	return instruction->kind == PLAIN ||
	       ((instruction->kind == JUMP || instruction->kind == CALL) &&
		!instruction->is_indirect);
}

void probes_start(struct probing *probing, struct trace *trace, const struct draft *draft,
		  const struct trace *original, const struct trace *next)
{
	probing->trace = trace;
	probing->original = original;
	probing->draft = draft;
	probing->flags_are_live = 0;
	bool are_live = !next || next->needs_flags;
	for (size_t i = trace->count; recorder.event_slots && i--;) {
		const struct effects *effects = &draft->effects[i];
		are_live = !passes_flags_on(&draft->instructions[i]) || effects->reads_flags ||
			   (are_live && !effects->overwrites_flags);
		probing->flags_are_live |= (uint64_t)are_live << i;
	}
}

uint32_t probes_counter(const struct probing *probing, enum event event)
{
	return recorder_add_counter(
		&(struct count_counter_record){ .trace = probing->trace->id,
						.kind = COUNTER_EVENTS,
						.executed = probing->index + 1,
						.extra = event_slot(&recorder.settings, event) });
}

void probes_call(enum routine routine, uint32_t word)
{
	emit_move(RSP, R10);
	emit_load(RSP, AREA_MODEL_STACK);
	if (word) {
		EMIT(0x68); /* push $word */
		emit_u32(word);
	}
	EMIT(0xe8); /* call routine */
	emit_distance(code_cache.routines[routine]);
	emit_move(R10, RSP);
}

static bool flags_are_live(const struct probing *probing)
{
	return probing->flags_are_live >> probing->index & 1;
}

/* They stay in the area until an instruction has to do with them. */
static void free_flags(struct probing *probing)
{
	if (probing->has_saved_flags || !flags_are_live(probing))
		return;
	emit_move(RAX, R9);
	EMIT(0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto %al */
	emit_store(RAX, AREA_FLAGS);
	emit_move(R9, RAX);
	probing->has_saved_flags = true;
}

static void return_flags_if_needed(struct probing *probing)
{
	const struct effects *effects = effects_of(probing);
	const struct instruction *instruction = instruction_of(probing);
	bool ignores_them = instruction->kind == PLAIN && !effects->reads_flags &&
			    !effects->writes_flags && probing->index + 1 < probing->draft->count;
	/* An indirect transfer would only save them again. */
	if (!probing->has_saved_flags || ignores_them || instruction->is_indirect)
		return;
	emit_move(RAX, R9);
	emit_restore_flags();
	emit_move(R9, RAX);
	probing->has_saved_flags = false;
}

static void probe_caches(struct probing *probing)
{
	const struct instruction *instruction = instruction_of(probing);
	const struct effects *effects = effects_of(probing);
	uint64_t pc = probing->draft->pc + instruction->start;
	if (probes_access_is_looked_up(probing) ||
	    probes_fetch_is_new(probing, pc, instruction->length))
		free_flags(probing);
	probes_fetch(probing, pc, instruction->length);
	if (effects->plt_stub)
		probes_fetch(probing, effects->plt_stub, 1);
	probes_access(probing);
}

static unsigned borrowed_among(const struct probing *probing, uint16_t registers)
{
	return instruction_of(probing)->kind < SYSTEM_CALL
		       ? registers & (1 << R9 | 1 << R10 | 1 << R11)
		       : 0;
}

static bool needs_clock_register(const struct probing *probing)
{
	const struct effects *effects = effects_of(probing);
	return borrowed_among(probing, effects->registers_needed | effects->registers_written) &
	       1 << R11;
}

void probes_before(struct probing *probing, size_t index)
{
	probing->index = index;
	if (!probing->trace->has_probes)
		return;
	const uint8_t *start = code_cache.at;
	struct probe *probe = &trace_probes(probing->trace)[index];
	if (recorder.settings.simulates_caches)
		probe_caches(probing);
	if (recorder.settings.finds_sharing && probes_sharing_is_needed(probing)) {
		free_flags(probing);
		probes_sharing(probing);
	}
	return_flags_if_needed(probing);
	if (needs_clock_register(probing))
		emit_store(R11, AREA_CLOCK);
	for (enum cpu_register each = R9; each <= R11; each++) {
		if (borrowed_among(probing, effects_of(probing)->registers_needed) & 1 << each)
			emit_load(each, borrowed_place(each));
	}
	probe->before = probing->accesses;
	probe->length = code_cache.at - start;
	probe->has_saved_flags = probing->has_saved_flags;
	probe->has_saved_clock = needs_clock_register(probing);
	struct count_instruction accesses = draft_describe(probing->draft, index);
	probing->accesses.reads += accesses.reads;
	probing->accesses.writes += accesses.writes;
}

void probes_after(const struct probing *probing)
{
	if (!probing->trace->has_probes)
		return;
	for (enum cpu_register each = R9; each <= R11; each++) {
		if (borrowed_among(probing, effects_of(probing)->registers_written) & 1 << each)
			emit_store(each, borrowed_place(each));
	}
	if (needs_clock_register(probing))
		emit_load(R11, AREA_CLOCK);
}

/* The counter's place, and above it the offset of the predictor's entry. */
uint64_t probes_branch_site(const struct probing *probing, bool is_indirect)
{
	if (!recorder.settings.simulates_branches)
		return 0;
	uint64_t pc = effects_of(probing)->plt_stub
			      ?: probing->draft->pc + instruction_of(probing)->start;
	uint64_t entry = is_indirect ? pc % INDIRECT_PLACES * sizeof(uint64_t)
				     : pc % BRANCH_PLACES * BRANCH_HISTORIES;
	return entry << 32 |
	       probes_counter(probing, is_indirect ? EVENT_INDIRECT_BRANCHES : EVENT_BRANCHES);
}

void probes_branch(uint64_t site, enum routine routine)
{
	if (!site)
		return;
	emit_load_constant(R9, site);
	probes_call(routine, 0);
}

static void emit_add_to_event(unsigned slot, unsigned amount, bool keeps_flags)
{
	uint32_t place = AREA_EVENTS + slot * sizeof(int64_t);
	if (!keeps_flags) {
		emit_add_constant((int32_t)amount, place);
	} else if (amount) {
		emit_load(R9, place);
		emit_address(R9, R9, NO_REGISTER, 1, (int32_t)amount);
		emit_store(R9, place);
	}
}

void probes_count_accesses(const struct exit *exit, bool keeps_flags)
{
	emit_add_to_event(EVENT_READS, exit->accesses.reads, keeps_flags);
	emit_add_to_event(EVENT_WRITES, exit->accesses.writes, keeps_flags);
}

/* The slots that --sharing has by itself stay empty. */
static unsigned size_of_events(void)
{
	return event_slot(&recorder.settings, EVENT_COUNT) * sizeof(int64_t);
}

/* Into r10. */
static void emit_find_frame_events(enum cpu_register frame)
{
	EMIT(0x4c, 0x8d, 0x14, 0x40 | frame << 3 | frame); /* lea (%frame,%frame,2), %r10 */
	emit_on_area(0x03, R10, AREA_FRAME_EVENTS_BIAS);   /* add %gs:frame_events, %r10 */
}

void probes_open_frame(void)
{
	if (!size_of_events())
		return;
	emit_find_frame_events(RCX);
	emit_load_constant(R9, AREA_EVENTS);
	for (unsigned offset = 0; offset < size_of_events(); offset += sizeof(int64_t)) {
		EMIT(0x65, 0x49, 0x8b, 0x41, offset); /* mov %gs:offset(%r9), %rax */
		EMIT(0x49, 0x89, 0x42, offset);	      /* mov %rax, offset(%r10) */
	}
}

void probes_close_frame(uint32_t part)
{
	if (!size_of_events())
		return;
	emit_find_frame_events(RAX);
	emit_load_constant(R9, AREA_EVENTS);
	emit_load_constant(RAX, part + ARC_EVENTS);
	for (unsigned offset = 0; offset < size_of_events(); offset += sizeof(int64_t)) {
		EMIT(0x65, 0x49, 0x8b, 0x49, offset); /* mov %gs:offset(%r9), %rcx */
		EMIT(0x49, 0x2b, 0x4a, offset);	      /* sub offset(%r10), %rcx */
		EMIT(0x65, 0x48, 0x01, 0x48, offset); /* add %rcx, %gs:offset(%rax) */
	}
	emit_load(RAX, AREA_TOP);
}

static void emit_charge_context(enum event first, enum event last)
{
	for (enum event event = first; event <= last && event_is_on(&recorder.settings, event);
	     event++) {
		unsigned offset = event_slot(&recorder.settings, event) * sizeof(int64_t);
		emit_load(RCX, AREA_EVENTS + offset);
		emit_on_area(0x2b, RCX, AREA_CONTEXT_EVENTS + offset); /* sub %gs:since, %rcx */
		emit_add_register(RCX, AREA_CONTEXT_EVENTS + offset);
		EMIT(0x65, 0x48, 0x01, 0x48,
		     sizeof(int64_t) + offset); /* add %rcx, %gs:cost(%rax) */
	}
}

void probes_charge_context(void)
{
	emit_charge_context(EVENT_READS, EVENT_WRITES);
	emit_charge_context(EVENT_BRANCHES, EVENT_INDIRECT_MISSES);
}
