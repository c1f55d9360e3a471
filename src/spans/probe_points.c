#include "spans/probe_points.h"

#include "link/patch/patch_point.h"
#include "runtimes/image_tables.h"
#include "spans/probe_steps.h"
#include "symbols/ranges.h"
#include "unwind/row.h"

#define MAX_BODIES 64
#define MAX_BODY_SIZE (4 << 20)
#define MAX_ENTRY_STEPS 16
#define MAX_CALLERS 256
#define MAX_VARIANTS 8 /* that the whole file is searched for */

/* A function in the making of its probes. */
struct search {
	const struct probed_code *code;
	uint16_t function;
	GArray *bodies; /* ranges: its own, and those that it jumps to */
	const GArray *starts;
	GArray *points;
	bool may_leave;
};

void probed_code_init(struct probed_code *code, struct image_file *file)
{
	*code = (struct probed_code){ .file = image_file_ref(file),
				      .frames = image_tables_open(file),
				      .symbols = symbol_table_new(file) };
}

void probed_code_deinit(struct probed_code *code)
{
	g_clear_pointer(&code->symbols, symbol_table_free);
	g_clear_pointer(&code->frames, frame_table_free);
	g_clear_pointer(&code->file, image_file_free);
}

static bool find_body(const struct probed_code *code, uint64_t address, struct range *body)
{
	struct table_function function;
	struct symbol symbol;
	struct fde fde;
	if (symbol_table_find(code->symbols, address, &symbol) && symbol.is_sized)
		*body = (struct range){ .start = symbol.start, .end = symbol.end };
	else if (function_table_find(frame_table_own(code->frames), address, &function))
		*body = (struct range){ .start = function.start, .end = function.end };
	else if (frame_table_find(code->frames, address, &fde))
		*body = (struct range){ .start = fde.start, .end = fde.end };
	else
		return false;
	return body->end - body->start <= MAX_BODY_SIZE;
}

/* Of struct step. NULL if not all of it is instructions. */
static GArray *decode(const struct probed_code *code, struct range body)
{
	const struct segment *segment = image_file_segment(code->file, body.start);
	size_t size = body.end - body.start;
	g_autofree uint8_t *bytes = g_malloc(size);
	if (!segment || !segment->executable || !size ||
	    image_file_read(code->file, body.start, bytes, size) != size)
		return NULL;
	return probe_steps_decode(bytes, size, body.start);
}

static GArray *decode_around(const struct probed_code *code, uint64_t address)
{
	struct range body;
	return find_body(code, address, &body) ? decode(code, body) : NULL;
}

static const struct step *step_at(const GArray *steps, size_t index)
{
	return &g_array_index(steps, struct step, index);
}

static size_t index_of(const GArray *steps, uint64_t address)
{
	size_t index = 0;
	while (index < steps->len && step_at(steps, index)->address != address)
		index++;
	return index;
}

static bool is_in_loop(const GArray *steps, size_t index)
{
	for (size_t i = index; i < steps->len; i++) {
		const struct step *step = step_at(steps, i);
		if (step->kind == STEP_JUMP && step->target >= step_at(steps, 0)->address &&
		    step->target <= step_at(steps, index)->address)
			return true;
	}
	return false;
}

static bool is_jumped_to(const GArray *steps, size_t index, bool only_from_loops)
{
	for (size_t i = 0; i < steps->len; i++) {
		const struct step *step = step_at(steps, i);
		if (step->kind == STEP_JUMP && step->target == step_at(steps, index)->address &&
		    (!only_from_loops || is_in_loop(steps, i)))
			return true;
	}
	return false;
}

static struct probe_point *add_point(const struct probed_code *code, const struct step *step,
				     uint16_t function, unsigned roles, GArray *points)
{
	const struct segment *segment = image_file_segment(code->file, step->address);
	uint64_t offset = step->address - segment->address + segment->offset;
	for (size_t i = 0; i < points->len; i++) {
		struct probe_point *known = &g_array_index(points, struct probe_point, i);
		if (known->offset == offset && known->cookie.function == function) {
			known->cookie.roles |= roles;
			return known;
		}
	}
	struct table_function in_go;
	if (function_table_find(frame_table_own(code->frames), step->address, &in_go))
		roles |= PROBE_IN_GO;
	struct probe_point point = { .offset = offset,
				     .cookie = { .function = function, .roles = roles } };
	g_array_append_val(points, point);
	return &g_array_index(points, struct probe_point, points->len - 1);
}

static bool may_slide_from(const GArray *steps, size_t index)
{
	return step_at(steps, index)->kind == STEP_PLAIN && !step_at(steps, index + 1)->is_refused;
}

/*
 * The kernel emulates calls, jumps and a few others, and must single-step the rest, which takes
 * several times as long. So the probe slides down to the first instruction that is not plain.
 */
static bool add_entry(const struct probed_code *code, uint64_t start, uint16_t function,
		      unsigned role, GArray *points)
{
	g_autoptr(GArray) steps = decode_around(code, start);
	size_t index = steps ? index_of(steps, start) : 0;
	if (!steps || index == steps->len)
		return false;
	/* A longjmp's argument must still be in its register. */
	size_t last = MIN(index + (role == PROBE_LONGJMP ? 0 : MAX_ENTRY_STEPS), steps->len - 1);
	unsigned depth = 0;
	while (index < last && may_slide_from(steps, index) &&
	       depth + step_at(steps, index)->growth <= INT8_MAX &&
	       !is_jumped_to(steps, index + 1, false))
		depth += step_at(steps, index++)->growth;
	add_point(code, step_at(steps, index), function, role, points)->cookie.entry_depth = depth;
	return true;
}

bool probe_points_of_entry(const struct probed_code *code, uint64_t start, enum probe_role role,
			   GArray *points)
{
	return add_entry(code, start, PROBE_MAX_FUNCTIONS, role, points);
}

/* It slides down as an entry's does. */
static bool add_returned(const struct probed_code *code, const GArray *steps, size_t index,
			 uint16_t function, GArray *points)
{
	if (is_jumped_to(steps, index, true))
		return false;
	size_t last = MIN(index + MAX_ENTRY_STEPS, steps->len - 1);
	while (index < last && may_slide_from(steps, index) && !step_at(steps, index)->growth &&
	       !is_jumped_to(steps, index + 1, true))
		index++;
	add_point(code, step_at(steps, index), function, PROBE_RETURNED, points);
	return true;
}

bool probe_points_of_return_address(const struct probed_code *code, uint64_t address,
				    uint16_t function, GArray *points)
{
	g_autoptr(GArray) steps = decode_around(code, address);
	size_t index = steps ? index_of(steps, address) : 0;
	return steps && index < steps->len && add_returned(code, steps, index, function, points);
}

/* A jump through a table of cases mostly has a frame around it, and a tail call never. */
static bool may_have_no_frame(const struct probed_code *code, uint64_t address)
{
	struct table_function function;
	const struct function_table *table = frame_table_own(code->frames);
	struct fde fde;
	struct unwind_rule rule = { .kind = RULE_NONE };
	if (function_table_find(table, address, &function))
		rule = table->rule(table, &function, address);
	else if (frame_table_find(code->frames, address, &fde))
		rule = unwind_rule_at(&fde, address);
	return rule.kind != RULE_PLAIN ||
	       (rule.cfa_register == REGISTER_SP && rule.cfa_offset == CALL_PUSHED_SIZE);
}

static bool is_start(const struct search *search, uint64_t address)
{
	for (size_t i = 0; i < search->starts->len; i++) {
		if (g_array_index(search->starts, uint64_t, i) == address)
			return true;
	}
	return false;
}

/* Returns whether the code at `address` is searched, or will be. */
static bool follow(struct search *search, uint64_t address)
{
	for (size_t i = 0; i < search->bodies->len; i++) {
		const struct range *known = ranges_at(search->bodies, i);
		if (address >= known->start && address < known->end)
			return true;
	}
	struct range body;
	if (search->bodies->len >= MAX_BODIES + search->starts->len ||
	    (!is_start(search, address) && probe_steps_are_stub(search->code->file, address)) ||
	    !find_body(search->code, address, &body))
		return false;
	g_autoptr(GArray) steps = decode(search->code, body);
	if (steps)
		g_array_append_val(search->bodies, body);
	return steps;
}

static unsigned role_of(struct search *search, const struct step *step)
{
	if (step->kind != STEP_JUMP)
		return step->kind == STEP_RETURN ? PROBE_RETURN : 0;
	if (is_start(search, step->target))
		return PROBE_RESTART;
	if ((step->target && follow(search, step->target)) ||
	    !may_have_no_frame(search->code, step->address))
		return 0;
	search->may_leave = true;
	return PROBE_LEAVE;
}

/* Returns whether it is a call, and has got its probes. */
static bool add_call(const struct search *search, uint64_t address, bool with_entry, GArray *points)
{
	g_autoptr(GArray) steps = decode_around(search->code, address);
	size_t index = steps ? index_of(steps, address) : 0;
	if (!steps || index == steps->len || step_at(steps, index)->kind != STEP_CALL)
		return false;
	if (with_entry)
		add_point(search->code, step_at(steps, index), search->function, PROBE_ENTRY,
			  points)
			->cookie.entry_depth = -CALL_PUSHED_SIZE / WORD_SIZE;
	return index + 1 == steps->len ||
	       add_returned(search->code, steps, index + 1, search->function, points);
}

/* Returns whether nothing but these calls leads to the function. */
static bool add_callers(const struct search *search, bool with_entries, GArray *points)
{
	g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct patch_point));
	bool has_all = search->starts->len <= MAX_VARIANTS;
	for (size_t i = 0; i < MIN(search->starts->len, MAX_VARIANTS); i++)
		has_all &= patch_points_at_calls(search->code->file,
						 g_array_index(search->starts, uint64_t, i),
						 (struct patch_point){ 0 }, calls);
	for (size_t i = 0; i < MIN(calls->len, MAX_CALLERS) && (has_all || !with_entries); i++)
		has_all &= add_call(search, g_array_index(calls, struct patch_point, i).caller,
				    with_entries, points);
	return has_all && calls->len && calls->len <= MAX_CALLERS;
}

/* Go has tables of methods, in which that search would miss the function. */
static bool probe_from_outside(struct search *search)
{
	g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct probe_point));
	if (frame_table_own(search->code->frames) || !add_callers(search, true, points))
		return false;
	g_array_append_vals(search->points, points->data, points->len);
	return true;
}

static bool probe_from_inside(struct search *search)
{
	bool is_whole = true;
	for (size_t i = 0; i < search->starts->len; i++) {
		uint64_t start = g_array_index(search->starts, uint64_t, i);
		is_whole &=
			follow(search, start) && add_entry(search->code, start, search->function,
							   PROBE_ENTRY, search->points);
	}
	for (size_t i = 0; i < search->bodies->len; i++) {
		g_autoptr(GArray) steps = decode(search->code, *ranges_at(search->bodies, i));
		for (size_t j = 0; steps && j < steps->len; j++) {
			unsigned role = role_of(search, step_at(steps, j));
			is_whole &= !role || !step_at(steps, j)->is_refused;
			if (role && !step_at(steps, j)->is_refused)
				add_point(search->code, step_at(steps, j), search->function, role,
					  search->points);
		}
	}
	/* Other callers are probed once they have called, and so miss their first quick calls. */
	if (search->may_leave)
		add_callers(search, false, search->points);
	return is_whole;
}

bool probe_points_of_function(const struct probed_code *code, const GArray *starts,
			      uint16_t function, GArray *points)
{
	g_autoptr(GArray) bodies = ranges_new();
	struct search search = { .code = code,
				 .function = function,
				 .bodies = bodies,
				 .starts = starts,
				 .points = points };
	return probe_from_outside(&search) || probe_from_inside(&search);
}
