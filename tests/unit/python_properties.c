#include "python_properties.h"

#include <string.h>

#include "injected/python/merge.h"
#include "profile/samples.h"
#include "query/interpreters.h"
#include "runtimes/python/lines.h"
#include "runtimes/python/threads.h"

/* Each can take megabytes. */
#define MAX_CODES_READ 8
#define FIRST_GUEST_ID (1U << 31)

bool python_check_lines(unsigned minor, int32_t first_line, const uint8_t *table, size_t size)
{
	g_autoptr(GArray) lines = python_lines_decode(minor, first_line, table, size);
	g_assert_cmpuint(lines->len, <=, size + 1);
	bool has_line = false;
	uint32_t start = 0;
	for (size_t i = 0; i < lines->len; i++) {
		struct python_line line = g_array_index(lines, struct python_line, i);
		g_assert_cmpuint(line.end, >, start);
		g_assert_cmpuint(line.line, <=, INT32_MAX);
		g_assert_cmpuint(python_lines_find(lines, start), ==, line.line);
		g_assert_cmpuint(python_lines_find(lines, line.end - 1), ==, line.line);
		has_line |= line.line != 0;
		start = line.end;
	}
	g_assert_cmpuint(python_lines_find(lines, start), ==, 0);
	return has_line;
}

static bool check_stack(struct python_memory *memory, const struct python_runtime *runtime)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct python_frame));
	struct python_stack stack = python_read_stack(
		memory, runtime, (struct python_thread){ .descriptor = SPECIMEN_THREAD_ID },
		frames);
	g_assert_cmpuint(stack.count, <=, PYTHON_MAX_DEPTH);
	g_assert_true(stack.status != PYTHON_GOES_ON || stack.count == PYTHON_MAX_DEPTH);
	AUTO(profile) profile = profile_new();
	struct python_codes *codes = python_codes_new(profile);
	bool has_code = false;
	for (size_t i = 0; i < MIN(stack.count, MAX_CODES_READ); i++) {
		const struct python_frame *frame = &stack.frames[i];
		uint32_t number = frame->code ? python_read_code(memory, runtime, frame, codes) : 0;
		uint32_t location = python_codes_locate(codes, number, frame->offset);
		g_assert_cmpuint(location, <, profile_count(profile, PROFILE_LOCATIONS));
		g_assert_true(!location || *profile_function_at(profile, location)->name);
		has_code |= number && location;
	}
	python_codes_free(codes);
	return has_code && stack.status == PYTHON_IS_WHOLE;
}

static bool check_names(struct python_memory *memory, const struct python_runtime *runtime)
{
	SCOPED(python_threads) threads = { 0 };
	bool has_name = false;
	for (int only_new = 0; only_new < 2; only_new++) {
		g_autoptr(GHashTable) found = python_threads_search(&threads, memory, runtime,
								    SPECIMEN_FIRST_TID, only_new);
		g_assert_cmpuint(threads.read_count, <=, PYTHON_THREADS_MAX_READS);
		g_autoptr(GList) names = g_hash_table_get_values(found);
		for (GList *link = names; link; link = link->next)
			g_assert_cmpuint(strlen(link->data) - 1, <,
					 PYTHON_MAX_THREAD_NAME * sizeof(gunichar));
		has_name |= names != NULL;
	}
	return has_name;
}

bool python_check_memory(unsigned kind, GByteArray *bytes)
{
	struct python_runtime runtime = python_specimen_runtime(kind);
	struct python_memory memory = python_specimen_memory(bytes);
	bool has_stack = check_stack(&memory, &runtime);
	return check_names(&memory, &runtime) && has_stack;
}

/* Each list's ids count up, so an id tells whether it comes in its turn. */
static bool check_order(const uint32_t *ids, size_t count, uint32_t host_count)
{
	uint32_t next_host = 1, next_guest = FIRST_GUEST_ID;
	bool is_mixed = false;
	for (size_t i = 0; i < count; i++) {
		uint32_t expected = ids[i] >= FIRST_GUEST_ID ? next_guest++ : next_host++;
		g_assert_cmpuint(ids[i], ==, expected);
		is_mixed |= ids[i] >= FIRST_GUEST_ID && next_host > 1 && next_host <= host_count;
	}
	g_assert_cmpuint(next_host - 1, ==, host_count);
	return is_mixed;
}

bool python_check_merge(unsigned kind, bool are_whole, const uint8_t *frames, size_t count)
{
	struct python_runtime runtime = python_specimen_runtime(kind);
	runtime.evaluator[0] = (struct python_range){ 1, 2 };
	g_autofree struct python_host_frame *hosts = g_new(struct python_host_frame, count);
	g_autofree struct python_guest_frame *guests = g_new(struct python_guest_frame, count);
	struct python_merge merge = {
		.runtime = &runtime, .hosts = hosts, .guests = guests, .are_whole = are_whole
	};
	uint32_t shown = 0;
	for (size_t i = 0; i < count; i++) {
		bool is_guest = frames[i] & 1, is_special = frames[i] & 2;
		uint64_t address = frames[i] >> 2;
		if (is_guest)
			guests[merge.guest_count++] = (struct python_guest_frame){
				.marker = address % 2 ? address : 0,
				.id = is_special ? 0 : FIRST_GUEST_ID + shown++
			};
		else
			hosts[merge.host_count++] =
				(struct python_host_frame){ .sp = address, .pc = is_special };
	}
	g_autofree uint32_t *ids = g_new(uint32_t, merge.host_count + shown);
	for (size_t i = 0; i < merge.host_count; i++)
		ids[i] = i + 1;
	size_t merged = python_merge(&merge, ids);
	g_assert_cmpuint(merged, ==, merge.host_count + shown);
	return check_order(ids, merged, merge.host_count);
}

/* For each stack, a hash of its scripts' frames up to the first wait for the lock. */
static uint64_t *hash_scripts(const struct profile *profile)
{
	uint64_t *hashes = g_new0(uint64_t, profile_count(profile, PROFILE_STACKS));
	g_autofree bool *is_waiting = g_new0(bool, profile_count(profile, PROFILE_STACKS));
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		const struct function *function = profile_function_at(profile, stack->location);
		uint32_t image =
			function->image ?: profile_location(profile, stack->location)->image;
		hashes[id] = hashes[stack->parent];
		is_waiting[id] = is_waiting[stack->parent];
		if (is_waiting[id] || profile_image(profile, image)->kind != IMAGE_SCRIPT ||
		    g_str_equal(function->name, PROFILE_INTERPRETER_NAME))
			continue;
		hashes[id] = hashes[id] * 1000003 + stack->location;
		is_waiting[id] = g_str_equal(function->name, PROFILE_GIL_NAME);
	}
	return hashes;
}

/* All columns of all samples. In place of a stack stands its hash, which is odd if there is one. */
static GArray *list_costs(struct profile *profile)
{
	GArray *costs = g_array_new(false, false, sizeof(uint64_t));
	g_autofree uint64_t *hashes = hash_scripts(profile);
	size_t columns = SAMPLE_FIRST_METRIC + profile_count(profile, PROFILE_METRICS) - 1;
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		for (size_t i = 0; i < count * columns; i++) {
			uint64_t value = sample_scan_column(scan, i % columns)[i / columns];
			if (i % columns == SAMPLE_STACK)
				value = hashes[value] << 1 | (value != 0);
			g_array_append_val(costs, value);
		}
	}
	return costs;
}

void python_check_fold(struct profile *profile)
{
	g_autoptr(GArray) before = list_costs(profile);
	interpreters_fold(profile);
	g_autoptr(GArray) after = list_costs(profile);
	g_assert_cmpmem(before->data, before->len * sizeof(uint64_t), after->data,
			after->len * sizeof(uint64_t));
}
