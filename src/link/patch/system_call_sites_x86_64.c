/*
 * Finds system calls in code that may have neither symbols nor unwind tables. The instruction is
 * too short for a jump, so the patch replaces one longer instruction on the way to it. No thread
 * can be in the middle of that, and a path that does not pass it only misses the hook.
 */
#include <string.h>

#include "link/patch/code_search.h"
#include "link/patch/instruction_x86_64.h"

/* Decoding from the middle of an instruction finds the right boundaries within a few more. */
#define RUN_UP 64
#define MAX_DISTANCE 128
#define FIRST_ARGUMENT (-1)

struct window {
	struct instruction all[MAX_DISTANCE + 1]; /* the last is the system call */
	size_t count;
};

static bool read_window(const uint8_t *code, size_t offset, uint64_t address, struct window *window)
{
	window->count = 0;
	size_t end = offset + CODE_SYSTEM_CALL_SIZE;
	for (size_t at = offset - MIN(offset, RUN_UP + MAX_DISTANCE); at <= offset;) {
		struct instruction *instruction = &window->all[window->count];
		if (!instruction_decode(code + at, end - at, address + at, instruction)) {
			window->count = 0;
			at++;
			continue;
		}
		window->count += at + MAX_DISTANCE >= offset;
		if (at == offset)
			return true;
		at += instruction->raw.length;
	}
	return false;
}

static size_t index_of(const struct window *window, uint64_t address)
{
	size_t index = 0;
	while (index < window->count && window->all[index].raw.address != address)
		index++;
	return index;
}

/* Goes from instruction `first` to the system call, past branches and along jumps. The number only
 * chooses the places, since the stub looks at the real one. It may be set further back than can be
 * moved, and `moved_count` is then above its limit. */
static bool follow(const struct window *window, size_t first, struct patch_point *point)
{
	int values[GENERAL_REGISTERS];
	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		values[i] = i == CODE_RDI ? FIRST_ARGUMENT : VALUE_UNKNOWN;
	point->moved_count = 0;
	size_t index = first;
	while (index + 1 < window->count) {
		const struct instruction *instruction = &window->all[index];
		bool is_jump = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_JMP;
		if (is_jump && index != first && instruction->target > instruction->raw.address) {
			index = index_of(window, instruction->target);
			continue;
		}
		if (instruction_ends_flow(instruction) || !instruction_can_move(instruction) ||
		    instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
			return false;
		instruction_track(instruction, values);
		if (point->moved_count < MAX_MOVED_INSTRUCTIONS)
			point->moved[point->moved_count] = instruction->raw;
		point->moved_count++;
		index++;
	}
	point->number = values[CODE_RAX];
	return index < window->count;
}

static bool find_point(const struct window *window, struct patch_point *point)
{
	*point = (struct patch_point){ .number = VALUE_UNKNOWN };
	int number = VALUE_UNKNOWN;
	for (size_t first = window->count - 1;
	     first-- && (number == VALUE_UNKNOWN || !point->resume);) {
		const struct instruction *instruction = &window->all[first];
		struct patch_point candidate = {
			.resume = window->all[window->count - 1].raw.address
		};
		if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
		    !follow(window, first, &candidate))
			continue;
		if (number == VALUE_UNKNOWN)
			number = candidate.number;
		if (!point->resume && instruction->raw.length >= PATCH_JUMP_SIZE &&
		    candidate.moved_count <= MAX_MOVED_INSTRUCTIONS)
			*point = candidate;
	}
	point->number = number;
	memcpy(point->overwritten, point->moved[0].bytes, PATCH_JUMP_SIZE);
	return point->resume && number != VALUE_UNKNOWN;
}

void patch_points_at_system_calls(const struct image_file *file, GArray *points)
{
	static const uint8_t system_call[] = { 0x0f, 0x05 };
	g_autofree struct window *window = g_new(struct window, 1);
	SCOPED(code_search)
	search = { .part.file = file, .wanted = system_call, .wanted_size = sizeof(system_call) };
	while (code_search_next(&search)) {
		struct patch_point point;
		if (read_window(search.part.code, search.offset, search.part.address, window) &&
		    find_point(window, &point))
			g_array_append_val(points, point);
	}
}
