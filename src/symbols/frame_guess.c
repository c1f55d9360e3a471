#include "symbols/frame_guess.h"

#include "symbols/frame_step.h"

#define CALL_ALIGNMENT 16
#define MAX_DISTANCE_TO_HALT 32
#define MAX_DISTANCE_TO_START 16384
#define MAX_STARTS_TRIED 1024
#define MAX_START_UP_INSTRUCTIONS 64
#define MAX_START_UP_SIZE 1024
#define MAX_PROLOGUE_SIZE 64

static const struct unwind_rule no_rule = { .kind = RULE_NONE };

static enum step follow(struct path_search *search, struct path *path)
{
	return path_search_visit(search, path) ? frame_step(search, path) : STEP_FAIL;
}

static struct path_value stack_pointer(const struct path *path)
{
	return path->registers[REGISTER_SP];
}

static void set_slot(saved_slot *slot, int64_t from_cfa)
{
	int64_t words = from_cfa / WORD_SIZE;
	if (words < 0 && words >= SAVED_SLOT_MIN)
		*slot = (saved_slot)words;
}

static bool has_return_address(const struct unwind_rule *rule, const struct path *path)
{
	return saved_return_slot(rule->saved) ||
	       path_value_is_first(path->registers[REGISTER_RETURN], REGISTER_RETURN);
}

static struct unwind_rule rule_from_return(const struct path *path, bool is_return)
{
	struct path_value sp = stack_pointer(path);
	if (!path_value_is_slot(sp) || sp.offset < 0)
		return no_rule;
	/*
	 * After a call that never returns, the path runs on into the next function and finds no
	 * frame. Compilers make no call without one, but hand-written assembly does.
	 */
	if (is_return && path_value_is_first(sp, REGISTER_SP) && path->may_have_run_on)
		return no_rule;
	struct unwind_rule rule = { .kind = RULE_PLAIN,
				    .cfa_register = sp.base,
				    .cfa_offset = (int32_t)sp.offset + CALL_PUSHED_SIZE };
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
		struct path_value restored = path->registers[callee_saved_registers[i]];
		if (restored.is_loaded && restored.base == sp.base)
			set_slot(&rule.saved[i], restored.offset - rule.cfa_offset);
	}
	return has_return_address(&rule, path) ? rule : no_rule;
}

/*
 * A path that passes a call that never returns runs on into the next function, and leaves that with
 * the stack as it was at the call. A true call without a frame looks the same, but is rare.
 */
static bool is_doubtful(const struct path *path)
{
	return path->sp_at_call.base == stack_pointer(path).base &&
	       stack_pointer(path).offset <= path->sp_at_call.offset;
}

/* `doubtful` gets the first rule that stands only if nothing else tells. */
static struct unwind_rule guess_from_return(struct path_search *search, uint64_t address,
					    bool is_return, struct unwind_rule *doubtful)
{
	struct path path;
	path_search_start(search, address, &path);
	if (is_return)
		path_pass_call(&path);
	do {
		enum step end = STEP_PLAIN;
		while (step_goes_on(end))
			end = follow(search, &path);
		if (end == STEP_HALT && is_return && path.address - address < MAX_DISTANCE_TO_HALT)
			return (struct unwind_rule){ .kind = RULE_ENTRY };
		if (end != STEP_RETURN && end != STEP_MAY_RETURN)
			continue;
		struct unwind_rule rule = rule_from_return(&path, is_return);
		/* An indirect jump after the frame has been taken down is no switch. */
		bool is_sure = !is_doubtful(&path) &&
			       (end == STEP_RETURN || stack_pointer(&path).offset > 0);
		if (is_sure && rule.kind != RULE_NONE)
			return rule;
		if ((end == STEP_RETURN || !is_return) && doubtful->kind == RULE_NONE)
			*doubtful = rule;
	} while (path_search_take_fork(search, &path));
	return no_rule;
}

static bool is_in_new_frame(struct path_value value)
{
	return path_value_is_slot(value) && value.base == REGISTER_SP && value.offset < 0;
}

static struct unwind_rule rule_from_start(const struct path *path, bool is_return)
{
	/* A frame whose size is not fixed has a pointer. */
	unsigned base = stack_pointer(path).base == BASE_UNKNOWN ? REGISTER_FP : REGISTER_SP;
	/* A start in mid-function shows itself: no frame gets built, or a call is misaligned. */
	if (!is_in_new_frame(path->registers[base]))
		return no_rule;
	struct unwind_rule rule = {
		.kind = RULE_PLAIN,
		.cfa_register = base,
		.cfa_offset = CALL_PUSHED_SIZE - (int32_t)path->registers[base].offset,
	};
	if (is_return && base == REGISTER_SP && rule.cfa_offset % CALL_ALIGNMENT)
		return no_rule;
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
		struct path_value slot = path_find_saved(path, callee_saved_registers[i]);
		if (is_in_new_frame(slot))
			set_slot(&rule.saved[i], slot.offset - CALL_PUSHED_SIZE);
	}
	bool has_base = base == REGISTER_SP || rule.saved[CALLEE_SAVED_FP];
	return has_base && has_return_address(&rule, path) ? rule : no_rule;
}

/* An indirect jump within a frame is no tail call, and one of its targets likely comes next. */
static bool stays_in_function(enum step step, const struct path *path)
{
	return step_goes_on(step) ||
	       (step == STEP_MAY_RETURN && is_in_new_frame(stack_pointer(path)));
}

static bool find_path(struct path_search *search, uint64_t start, uint64_t address, bool is_return,
		      struct path *path)
{
	path_search_start(search, start, path);
	do {
		/* A branch may lead straight there. */
		if (path->address == address && !is_return)
			return true;
		for (enum step step; path->address >= start &&
				     stays_in_function(step = follow(search, path), path);) {
			if (path->address == address && (!is_return || step == STEP_CALL))
				return true;
		}
	} while (path_search_take_fork(search, path));
	return false;
}

static struct unwind_rule try_start(struct path_search *search, uint64_t start, uint64_t address,
				    bool is_return)
{
	struct path path;
	return find_path(search, start, address, is_return, &path)
		       ? rule_from_start(&path, is_return)
		       : no_rule;
}

/* Whether the code at `start` begins a frame, and leads straight on to `end`. */
static bool is_prologue(struct path_search *search, uint64_t start, uint64_t end)
{
	struct path path;
	path_search_start(search, start, &path);
	while (path.address < end) {
		enum step step = follow(search, &path);
		if (step != STEP_PLAIN && step != STEP_MAKES_ROOM)
			return false;
	}
	return path.address == end && stack_pointer(&path).offset < 0;
}

static bool goes_on_without_call(enum step step)
{
	return step_goes_on(step) && step != STEP_CALL;
}

/* Most places after a call or a jump are in mid-function, and following each would take long. */
static bool makes_frame_soon(struct path_search *search, uint64_t start)
{
	struct path path;
	path_search_start(search, start, &path);
	unsigned count = search->instruction_count;
	while (path.address - start < MAX_PROLOGUE_SIZE && !stack_pointer(&path).offset &&
	       goes_on_without_call(follow(search, &path)))
		continue;
	search->instruction_count = count;
	return is_in_new_frame(stack_pointer(&path));
}

/* For a function that never returns: tries the places before it where it could have started. */
static struct unwind_rule guess_from_start(struct path_search *search, uint64_t address,
					   bool is_return)
{
	struct unwind_rule best = no_rule;
	const struct segment *segment = image_file_segment(search->file, address - 1);
	uint8_t before[FRAME_STEP_LOOK_BACK + MAX_DISTANCE_TO_START] = { 0 };
	uint8_t *end = before + sizeof(before);
	size_t size = segment ? MIN(MAX_DISTANCE_TO_START, address - segment->address) : 0;
	if (image_file_read(search->file, address - size, end - size, size) != size)
		return best;
	search->instruction_count = 0;
	unsigned tried = 0;
	uint64_t found = 0;
	for (size_t distance = 1; distance <= size && tried < MAX_STARTS_TRIED; distance++) {
		uint64_t start = address - distance;
		if (found && found - start > MAX_PROLOGUE_SIZE)
			break;
		if (!frame_step_may_begin_frame(cursor_over(end - distance, distance), start) ||
		    !makes_frame_soon(search, start))
			continue;
		tried++;
		/* What was found may be only the second half of a prologue. */
		struct unwind_rule rule = !found || is_prologue(search, start, found)
						  ? try_start(search, start, address, is_return)
						  : no_rule;
		if (rule.kind != RULE_NONE) {
			best = rule;
			found = start;
		}
	}
	return best;
}

struct unwind_rule frame_guess(const struct image_file *file, uint64_t address, bool is_return)
{
	AUTO(path_search) search = path_search_new(file);
	struct unwind_rule doubtful = no_rule;
	struct unwind_rule rule = guess_from_return(search, address, is_return, &doubtful);
	if (rule.kind == RULE_NONE)
		rule = guess_from_start(search, address, is_return);
	return rule.kind == RULE_NONE ? doubtful : rule;
}

/* A library's entry point may be any function, but none of those gives up the way back. */
bool frame_guess_is_start_up(const struct image_file *file, uint64_t address, bool is_return)
{
	if (!file->entry || address - file->entry > MAX_START_UP_SIZE)
		return false;
	AUTO(path_search) search = path_search_new(file);
	struct path path;
	path_search_start(search, file->entry, &path);
	bool is_on_path = false;
	for (unsigned i = 0; i < MAX_START_UP_INSTRUCTIONS; i++) {
		is_on_path |= !is_return && path.address == address;
		enum step step = follow(search, &path);
		if (!goes_on_without_call(step))
			return step == STEP_CALL &&
			       (is_return ? path.address == address : is_on_path) &&
			       frame_step_has_no_caller(&path);
	}
	return false;
}

/* Negative unless the path has set up a frame pointer, and still knows its stack pointer. */
static int32_t distance_to_pointer(const struct path *path)
{
	struct path_value fp = path->registers[REGISTER_FP], sp = stack_pointer(path);
	return is_in_new_frame(fp) && is_in_new_frame(sp) ? (int32_t)(fp.offset - sp.offset) : -1;
}

/* The frame that a function has once it has first made room for its variables. */
static uint32_t extent_of_prologue(struct path_search *search, uint64_t start)
{
	struct path path;
	path_search_start(search, start, &path);
	for (enum step step; path.address - start < MAX_PROLOGUE_SIZE &&
			     goes_on_without_call(step = follow(search, &path)) &&
			     !search->pending->len;) {
		if (step == STEP_MAKES_ROOM)
			return MAX(distance_to_pointer(&path), 0);
	}
	return 0;
}

static bool moves_stack_freely(const struct image_file *file, uint64_t start, uint64_t end)
{
	if (end - start > PATH_MAX_FUNCTION_SIZE)
		return true;
	g_autoptr(GBytes) bytes = image_file_read_bytes(file, start, end - start);
	size_t size;
	const void *first = g_bytes_get_data(bytes, &size);
	struct cursor code = cursor_over(first, size);
	while (cursor_left(&code)) {
		if (frame_step_moves_stack_freely(&code))
			return true;
	}
	return code.failed || size != end - start;
}

static struct frame_extent extent_of_rule(struct unwind_rule rule)
{
	if (rule.kind != RULE_PLAIN || rule.cfa_register != REGISTER_SP)
		return (struct frame_extent){ 0 };
	saved_slot slot = rule.saved[CALLEE_SAVED_FP];
	bool has_record = slot && saved_return_slot(rule.saved) == slot + 1;
	int32_t distance = has_record		    ? rule.cfa_offset + slot * WORD_SIZE
			   : FRAME_RECORD_IS_AT_TOP ? rule.cfa_offset - 2 * WORD_SIZE
						    : 0;
	return (struct frame_extent){ .below_pointer = MAX(distance, 0), .is_exact = has_record };
}

struct frame_extent frame_guess_extent(const struct image_file *file, uint64_t start, uint64_t end,
				       uint64_t address, bool is_return)
{
	AUTO(path_search) search = path_search_new(file);
	if (!end)
		return extent_of_rule(guess_from_start(search, address, is_return));
	struct path path;
	if (!moves_stack_freely(file, start, end) &&
	    find_path(search, start, address, is_return, &path) && distance_to_pointer(&path) >= 0)
		return (struct frame_extent){ .below_pointer = distance_to_pointer(&path),
					      .is_exact = true };
	search->instruction_count = 0;
	return (struct frame_extent){ .below_pointer = extent_of_prologue(search, start) };
}
