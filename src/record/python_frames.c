#include "record/python_frames.h"

#include "injected/python/merge.h"
#include "record/live_stack.h"

static bool read_from_copy(const struct python_memory *memory, uint64_t address, void *bytes,
			   size_t size)
{
	return stack_copy_read(memory->context, address, bytes, size);
}

/* The sample brings code that is new. Failing that, the process may still have it. */
static uint32_t find_code(struct recording *recording, struct live_process *process,
			  const struct captured_sample *sample, const struct python_frame *frame)
{
	struct live_python *python = process->python;
	void *key = GSIZE_TO_POINTER(frame->fingerprint);
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(python->codes, key));
	if (number)
		return number;
	struct stack_copy copy = sample->stack;
	struct python_memory memory = { .pid = process->pid, read_from_copy, &copy };
	number = python_read_code(&memory, &python->runtime, frame, recording->python_codes);
	if (number && key)
		g_hash_table_insert(python->codes, key, GUINT_TO_POINTER(number));
	return number;
}

/* Code comes only once, so it is taken even from frames that turn out to be void. */
static void add_guests(struct recording *recording, struct live_process *process,
		       const struct captured_sample *sample, const struct python_stack *stack,
		       GArray *guests)
{
	for (size_t i = 0; i < stack->count; i++) {
		const struct python_frame *frame = &stack->frames[i];
		struct python_guest_frame guest = { .marker = frame->marker };
		if (frame->code)
			guest.id = python_codes_locate(recording->python_codes,
						       find_code(recording, process, sample, frame),
						       frame->offset);
		g_array_append_val(guests, guest);
		if (frame->flags & PYTHON_VOIDS_EARLIER)
			g_array_set_size(guests, 0);
	}
	if (stack->status == PYTHON_IS_BROKEN)
		g_array_set_size(guests, 0);
}

static bool read_from_live_stack(const struct python_memory *memory, uint64_t address, void *bytes,
				 size_t size)
{
	return live_stack_read(memory->context, address, bytes, size);
}

/* The number of native frames inside the interpreter's innermost; all if it has none. */
static size_t count_frames_inside(const struct live_python *python, const GArray *hosts)
{
	const struct python_range *code = &python->runtime.code;
	size_t count = 0;
	while (count < hosts->len &&
	       g_array_index(hosts, struct python_host_frame, count).pc - code->start >=
		       code->end - code->start)
		count++;
	return count;
}

static struct python_stack read_waiting(struct live_python *python,
					const struct captured_sample *sample,
					struct stack_copy *stack, GArray *frames)
{
	struct python_memory memory = { .pid = sample->tid,
					.read_copy = read_from_live_stack,
					.context = stack };
	struct python_thread thread = { .descriptor = sample->descriptor };
	if (!thread.descriptor)
		thread = python_thread_states_find(&python->states, &memory, &python->runtime,
						   sample->tid);
	return thread.descriptor ? python_read_stack(&memory, &python->runtime, thread, frames)
				 : (struct python_stack){ .status = PYTHON_IS_WHOLE };
}

/* The interpreter calls the C library, whose wait is on a word inside the lock. */
static void mark_wait_for_gil(struct recording *recording, const struct live_python *python,
			      const struct captured_sample *sample, uint64_t gil,
			      const GArray *hosts, GArray *locations, size_t first)
{
	if (!gil || blocked_call_futex(&sample->call) - gil >= PYTHON_GIL_SIZE)
		return;
	size_t inside = count_frames_inside(python, hosts);
	uint32_t location = python_codes_gil(recording->python_codes);
	if (inside < hosts->len)
		g_array_insert_val(locations, first + inside, location);
}

enum cut_reason python_frames_add(struct recording *recording, struct live_process *process,
				  const struct captured_sample *sample, struct stack_copy *memory,
				  const GArray *hosts, GArray *locations, enum cut_reason cut)
{
	struct live_python *python = process->python;
	struct python_stack stack = sample->python;
	g_autoptr(GArray) read_now = NULL;
	if (sample->is_still_waiting && !python->obstacle &&
	    (cut != CUT_NONE || count_frames_inside(python, hosts) < hosts->len)) {
		read_now = g_array_new(false, false, sizeof(struct python_frame));
		stack = read_waiting(python, sample, memory, read_now);
	}
	g_autoptr(GArray) guests =
		g_array_sized_new(false, false, sizeof(struct python_guest_frame), stack.count);
	add_guests(recording, process, sample, &stack, guests);
	bool is_too_deep = guests->len && stack.status == PYTHON_GOES_ON;
	const struct python_merge merge = {
		.runtime = &python->runtime,
		.hosts = (const struct python_host_frame *)hosts->data,
		.host_count = hosts->len,
		.guests = (struct python_guest_frame *)guests->data,
		.guest_count = guests->len,
		.are_whole = cut == CUT_NONE && !is_too_deep,
	};
	size_t first = locations->len - hosts->len;
	g_array_set_size(locations, locations->len + guests->len);
	size_t count = python_merge(&merge, &g_array_index(locations, uint32_t, first));
	g_array_set_size(locations, first + count);
	if (count > hosts->len)
		python->counts.found++;
	else if (python_merge_has_evaluator(&merge))
		python->counts.missed++;
	mark_wait_for_gil(recording, python, sample, stack.gil, hosts, locations, first);
	return is_too_deep && cut == CUT_NONE ? CUT_PYTHON_TOO_DEEP : cut;
}
