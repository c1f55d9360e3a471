/*
 * Moves, sums and the loads and stores of whole registers are followed. Any other integer
 * instruction makes its result unknown. The few vector instructions that write a general register
 * are passed over, since no frame is built or taken down with them.
 *
 * A call overwrites x30, so a path that runs on past one that never returns has no return address.
 */
#include <string.h>

#include "symbols/encodings_aarch64.h"
#include "symbols/frame_step.h"

#define ZERO_REGISTER 31 /* where the number does not stand for sp */
#define SYSTEM_CALL_EXIT 93
#define SIGN_WITH_KEY_A 0xd503233f /* paciasp */
#define SIGN_WITH_KEY_B 0xd503237f /* pacibsp */

static struct path_value constant(uint64_t value)
{
	return (struct path_value){ .base = BASE_ZERO, .offset = (int64_t)value };
}

static struct path_value read_general(const struct path *path, unsigned number)
{
	return number == ZERO_REGISTER ? constant(0) : path->registers[number];
}

static void write_general(struct path *path, unsigned number, struct path_value value)
{
	if (number != ZERO_REGISTER)
		path->registers[number] = value;
}

/* A load or a store at a constant distance from a register. */
struct access {
	int64_t offset;
	int64_t base_change;
	unsigned count; /* of general registers that it moves */
	bool is_load;
	bool moves_words;
};

enum indexing {
	POST_INDEXED = 1,
	PRE_INDEXED = 3,
};

static void set_indexing(struct access *access, unsigned indexing, int64_t amount)
{
	access->offset = indexing == POST_INDEXED ? 0 : amount;
	access->base_change = indexing == POST_INDEXED || indexing == PRE_INDEXED ? amount : 0;
}

static bool decode_access(uint32_t word, struct access *access)
{
	unsigned size = a64_bits(word, 30, 2), operation = a64_bits(word, 22, 2);
	bool is_vector = a64_bits(word, 26, 1);
	if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
		*access = (struct access){ .count = is_vector ? 0 : 2,
					   .is_load = operation & 1,
					   .moves_words = size == 2 };
		set_indexing(access, a64_bits(word, 23, 2),
			     a64_signed_bits(word, 15, 7) * (4 << (is_vector ? size : size / 2)));
		return true;
	}
	if ((word & 0xbfbf0000) ==
	    0x0c9f0000) { /* ld1, st1 and their kin, which move the base on */
		static const uint8_t vectors[16] = {
			[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2
		};
		*access = (struct access){ .base_change =
						   vectors[a64_bits(word, 12, 4)] * (8 << size) };
		return true;
	}
	bool is_prefetch = size == 3 && operation == 2;
	*access = (struct access){ .count = !is_vector && !is_prefetch,
				   .is_load = operation,
				   .moves_words = size == 3 };
	if ((word & 0x3b000000) == 0x39000000) /* ldr, str, at a scaled offset */
		access->offset = a64_bits(word, 10, 12) << size;
	else if ((word & 0x3b200000) == 0x38000000) /* ldur, stur, and ldr and str that index */
		set_indexing(access, a64_bits(word, 10, 2), a64_signed_bits(word, 12, 9));
	else
		return false;
	return true;
}

static enum step follow_access(struct path *path, uint32_t word, const struct access *access)
{
	struct path_value base = path->registers[a64_source(word)];
	for (unsigned i = 0; i < access->count; i++) {
		unsigned number = i ? a64_bits(word, 10, 5) : a64_target(word);
		struct path_value slot =
			access->moves_words && !base.is_loaded
				? path_value_plus(base, access->offset + i * WORD_SIZE)
				: PATH_UNKNOWN;
		struct path_value value = read_general(path, number);
		/* Only the next function's prologue saves a frame record without a return address.
		 */
		if (!access->is_load && i && number == REGISTER_LR &&
		    a64_target(word) == REGISTER_FP && value.base == BASE_UNKNOWN)
			return STEP_FAIL;
		if (access->is_load)
			write_general(path, number, path_load(path, slot));
		else if (number >= REGISTER_X19 && number != ZERO_REGISTER)
			path_store(path, slot, value);
	}
	if (access->base_change)
		path->registers[a64_source(word)] = path_value_plus(base, access->base_change);
	return STEP_PLAIN;
}

/* The loads that no frame is made with. One with an index may read a switch's table. */
static void follow_other_access(struct path *path, uint32_t word)
{
	struct path_value base = path->registers[a64_source(word)];
	bool is_vector = a64_bits(word, 26, 1);
	if ((word & 0x3f200c00) == 0x38200800) {
		path->table = path_value_is_on(base, BASE_ZERO) ? (uint64_t)base.offset : 0;
		path->case_entry_size = 1 << a64_bits(word, 30, 2);
	}
	if ((word & 0xbe800000) == 0x0c800000) /* ld1 and its kin, which move the base on */
		path->registers[a64_source(word)] = PATH_UNKNOWN;
	else if (!is_vector && (a64_bits(word, 22, 2) || (word & 0x3b000000) == 0x18000000))
		write_general(path, a64_target(word), PATH_UNKNOWN);
}

/* movn, movz and movk */
static struct path_value wide_constant(const struct path *path, uint32_t word)
{
	unsigned shift = a64_bits(word, 21, 2) * 16, operation = a64_bits(word, 29, 2);
	uint64_t value = (uint64_t)a64_bits(word, 5, 16) << shift;
	struct path_value before = read_general(path, a64_target(word));
	if (operation == 3 && !path_value_is_on(before, BASE_ZERO))
		return PATH_UNKNOWN;
	if (operation == 3)
		value |= (uint64_t)before.offset & ~(UINT64_C(0xffff) << shift);
	value = operation ? value : ~value;
	return constant(word >> 31 ? value : (uint32_t)value);
}

/* The size of a large frame is first put in a register. */
static struct path_value sum_of_registers(const struct path *path, uint32_t word,
					  struct path_value first, unsigned shift)
{
	struct path_value second = read_general(path, a64_second_source(word));
	if (!path_value_is_on(second, BASE_ZERO))
		return PATH_UNKNOWN;
	uint64_t amount = (uint64_t)second.offset << shift;
	return path_value_plus(first, (int64_t)(a64_bits(word, 30, 1) ? -amount : amount));
}

static bool is_integer_operation(uint32_t word)
{
	bool is_conditional_compare = (word & 0x1fe00000) == 0x1a400000;
	return (word & 0x1c000000) == 0x10000000 ||
	       ((word & 0x0e000000) == 0x0a000000 && !is_conditional_compare);
}

/* The others take register 31 for the zero register. */
static bool may_write_stack_pointer(uint32_t word)
{
	bool is_logical = (word & 0x1f800000) == 0x12000000 && a64_bits(word, 29, 2) != 3;
	return is_logical || (word & 0x3f000000) == 0x11000000 || /* add, sub of a constant */
	       (word & 0x3fe00000) == 0x0b200000 ||		  /* and of an extended register */
	       (word & 0xffa0f800) == 0x04205000;		  /* addvl, addpl */
}

static bool writes_stack_pointer(uint32_t word)
{
	return a64_target(word) == REGISTER_SP && may_write_stack_pointer(word);
}

static struct path_value result_of(const struct path *path, uint32_t word, uint64_t address)
{
	int64_t addend;
	uint64_t place;
	if (a64_adds_constant(word, &addend))
		return path_value_plus(path->registers[a64_source(word)], addend);
	if (a64_takes_address(word, address, &place))
		return constant(place);
	if ((word & 0x1f800000) == 0x12800000)
		return wide_constant(path, word);
	if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		return read_general(path, a64_second_source(word));
	if ((word & 0xbfe06000) == 0x8b206000) /* add, sub, where the first may be sp */
		return sum_of_registers(path, word, path->registers[a64_source(word)],
					a64_bits(word, 10, 3));
	return PATH_UNKNOWN;
}

/* add, of a register that is shifted or extended */
static bool adds_registers(uint32_t word)
{
	return (word & 0xff000000) == 0x8b000000;
}

static enum step follow_arithmetic(struct path *path, uint32_t word, uint64_t address)
{
	if ((word & 0x7fc0001f) == 0x7100001f) /* cmp with a constant */
		path->last_case = a64_bits(word, 10, 12);
	if (adds_registers(word)) {
		struct path_value first = read_general(path, a64_source(word));
		path->first_case_address = path_value_is_on(first, BASE_ZERO) ? first.offset : 0;
	}
	struct path_value result = result_of(path, word, address);
	if (!writes_stack_pointer(word)) {
		write_general(path, a64_target(word), result);
		return STEP_PLAIN;
	}
	struct path_value before = path->registers[REGISTER_SP];
	path->registers[REGISTER_SP] = result.is_loaded ? PATH_UNKNOWN : result;
	return result.base == before.base && result.offset < before.offset ? STEP_MAKES_ROOM
									   : STEP_PLAIN;
}

static uint32_t word_at(struct path_search *search, uint64_t address)
{
	struct cursor code = path_search_code(search, address);
	return cursor_u32(&code);
}

/*
 * A table has distances from a label, which `add` sums up: "add x0, x1, w0, sxtb #2" from GCC, and
 * "add x0, x1, x0, lsl #2" from Clang. Only Clang's short entries have no sign.
 */
static void fork_cases(struct path_search *search, const struct path *path, uint32_t add)
{
	bool is_extended = a64_bits(add, 21, 1);
	unsigned shift = a64_bits(add, 10, 3), entry_size = path->case_entry_size;
	bool is_signed = is_extended ? a64_bits(add, 15, 1) : entry_size == sizeof(uint32_t);
	uint8_t bytes[PATH_MAX_CASES * sizeof(uint32_t)];
	size_t size = (MIN(path->last_case, PATH_MAX_CASES - 1) + 1) * entry_size;
	size = image_file_read(search->file, path->table, bytes, size);
	for (size_t at = 0; at + entry_size <= size; at += entry_size) {
		uint32_t entry = 0;
		memcpy(&entry, bytes + at, entry_size);
		int64_t distance = entry_size == sizeof(entry) ? (int32_t)entry
				   : is_signed ? a64_signed_bits(entry, 0, entry_size * 8)
					       : entry;
		if (!path_search_fork_case(search, path,
					   path->first_case_address + distance * (1 << shift)))
			return;
	}
}

/* Goes on with the case that comes next, for a path that cannot tell where the others are. */
static void fork_next_case(struct path_search *search, const struct path *path)
{
	struct path next = *path;
	path_note_doubt(&next);
	path_search_fork(search, &next, path->address);
}

static enum step follow_indirect_jump(struct path_search *search, struct path *path, uint32_t word)
{
	unsigned through = a64_source(word);
	uint32_t before = word_at(search, path->address - 2 * A64_SIZE);
	/* Linkers' stubs use these two, and so do GCC's tail calls. */
	bool is_scratch =
		through == A64_FIRST_SCRATCH_REGISTER || through == A64_SECOND_SCRATCH_REGISTER;
	bool is_switch = adds_registers(before) && a64_target(before) == through &&
			 before != A64_ADD_SCRATCH_REGISTERS;
	if (!is_switch && (is_scratch || through == REGISTER_LR))
		return STEP_RETURN;
	if (is_switch && path->table && path->first_case_address &&
	    path->case_entry_size < WORD_SIZE)
		fork_cases(search, path, before);
	else if (is_switch || path->case_entry_size == WORD_SIZE) /* an interpreter's labels */
		fork_next_case(search, path);
	return is_switch ? STEP_FAIL : STEP_MAY_RETURN;
}

static enum step follow_control(struct path_search *search, struct path *path, uint32_t word,
				struct a64_control control)
{
	switch (control.flow) {
	case A64_BRANCH:
		path_search_fork(search, path, control.destination);
		return STEP_PLAIN;
	case A64_JUMP:
		if (!control.is_direct)
			return follow_indirect_jump(search, path, word);
		path->address = control.destination;
		return STEP_JUMP;
	case A64_CALL:
		path_pass_call(path);
		return STEP_CALL;
	case A64_RETURN:
		/* Those that check a signature always take x30, and have 31 in this field. */
		if (a64_source(word) != ZERO_REGISTER)
			path->registers[REGISTER_LR] = path->registers[a64_source(word)];
		return STEP_RETURN;
	default:
		return STEP_FAIL;
	}
}

/* A thread's first code calls its function through a register, and then ends the thread. */
static enum step follow_system_call(struct path_search *search, struct path *path)
{
	struct path_value number = path->registers[REGISTER_X8];
	path->registers[REGISTER_X0] = PATH_UNKNOWN;
	if (!path_value_is_on(number, BASE_ZERO) || number.offset != SYSTEM_CALL_EXIT)
		return STEP_PLAIN;
	struct a64_control earlier =
		a64_control_of(word_at(search, path->address - 3 * A64_SIZE), 0);
	return earlier.flow == A64_CALL && !earlier.is_direct ? STEP_HALT : STEP_FAIL;
}

static enum step follow_hint(const struct path *path, uint32_t word)
{
	bool begins_function =
		word == SIGN_WITH_KEY_A || word == SIGN_WITH_KEY_B || word == A64_CALL_LANDING_PAD;
	if (begins_function && path->registers[REGISTER_LR].base == BASE_UNKNOWN)
		return STEP_FAIL;
	return word == A64_NOP ? STEP_PADDING : STEP_PLAIN;
}

enum step frame_step(struct path_search *search, struct path *path)
{
	uint64_t address = path->address;
	uint32_t word = address % A64_SIZE ? 0 : word_at(search, address);
	path->address += A64_SIZE;

	struct a64_control control = a64_control_of(word, address);
	struct access access;
	if (control.flow != A64_NEXT)
		return follow_control(search, path, word, control);
	if (decode_access(word, &access))
		return follow_access(path, word, &access);
	if (is_integer_operation(word) || may_write_stack_pointer(word))
		return follow_arithmetic(path, word, address);
	if (a64_is_hint(word))
		return follow_hint(path, word);
	if (word == A64_SYSTEM_CALL)
		return follow_system_call(search, path);
	if ((word & 0x0a000000) == 0x08000000)
		follow_other_access(path, word);
	return STEP_PLAIN;
}

bool frame_step_variant(const struct path *path)
{
	return path->registers[REGISTER_LR].base == BASE_UNKNOWN;
}

/* Compilers put off a prologue until it is needed, so this looks for that and not for a start. */
bool frame_step_may_begin_frame(struct cursor code, uint64_t address)
{
	uint32_t word = cursor_u32(&code);
	struct access access;
	if (address % A64_SIZE)
		return false;
	if (decode_access(word, &access))
		return a64_source(word) == REGISTER_SP && access.base_change < 0;
	bool may_size_frame = (word & 0xffe00000) == 0xd2800000; /* movz */
	return writes_stack_pointer(word) ||
	       (may_size_frame && writes_stack_pointer(cursor_u32(&code)));
}

bool frame_step_has_no_caller(const struct path *path)
{
	return path_find_saved(path, REGISTER_LR).base == BASE_UNKNOWN;
}

bool frame_step_moves_stack_freely(struct cursor *code)
{
	uint32_t word = cursor_u32(code);
	bool compares_stack_pointer = (word & 0xffe003ff) == 0xeb2003ff;
	bool is_from_frame = a64_source(word) == REGISTER_SP || a64_source(word) == REGISTER_FP;
	return compares_stack_pointer ||
	       (writes_stack_pointer(word) &&
		!(is_from_frame && a64_adds_constant(word, &(int64_t){ 0 })));
}
