#include "record/capture_perf.h"

#include <unistd.h>

#include "os/time_namespace.h"
#include "record/user_registers.h"

/* A record's size has 16 bits. The kernel takes its other parts out of this. */
#define STACK_COPY_SIZE 65528
#define USUAL_RING_SIZE (4 << 20)
#define MAX_SIZE_OF_ALL_RINGS (128 << 20)
/* For this long a busy machine can keep the recorder from running, whatever its priority. */
#define LONGEST_STALL_MS 100
#define MIN_RING_SIZE (128 << 10)

/* Each sample takes the room of a whole copy, however small its stack is. */
static size_t choose_ring_size(int frequency)
{
	size_t wanted = (size_t)frequency * STACK_COPY_SIZE * LONGEST_STALL_MS / 1000;
	size_t size = USUAL_RING_SIZE;
	while (size < wanted && 2 * size * sysconf(_SC_NPROCESSORS_CONF) <= MAX_SIZE_OF_ALL_RINGS)
		size *= 2;
	return size;
}

void capture_perf_request(struct perf_events *events, int frequency, size_t ring_size)
{
	struct perf_event_attr *attributes = &events->attributes;
	attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
				   (attributes->exclude_kernel ? 0 : PERF_SAMPLE_CALLCHAIN);
	attributes->exclude_callchain_user = 1;
	attributes->sample_stack_user = STACK_COPY_SIZE;
	attributes->sample_regs_user = user_registers_perf_mask();
	events->ring_size = ring_size ?: choose_ring_size(frequency);
	events->min_ring_size = MIN_RING_SIZE;
	perf_events_count_losses(events);
}

static void parse_kernel_frames(struct cursor *body, struct captured_sample *sample)
{
	uint64_t depth = cursor_u64(body);
	const uint64_t *frames = (const uint64_t *)cursor_bytes(body, depth * sizeof(*frames));
	captured_sample_set_kernel_frames(sample, frames, frames ? depth : 0);
}

void capture_perf_parse(const struct perf_ring *ring, struct stack_piece *piece,
			struct captured_sample *sample)
{
	const struct perf_event_header *record = ring->next;
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	*sample = (struct captured_sample){
		.cpu = ring->cpu,
		.weight = 1,
		.in_kernel =
			(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
	};
	sample->pid = cursor_u32(&body);
	sample->tid = cursor_u32(&body);
	sample->time = time_namespace_from_kernel((int64_t)cursor_u64(&body));
	sample->is_idle = !sample->pid;
	uint64_t parts = ring->events->attributes.sample_type;
	if (parts & PERF_SAMPLE_PERIOD)
		sample->amount = cursor_u64(&body);
	if (parts & PERF_SAMPLE_CALLCHAIN)
		parse_kernel_frames(&body, sample);

	uint64_t abi = cursor_u64(&body);
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	sample->registers = user_registers_from_perf(&body);
	uint64_t room = cursor_u64(&body);
	*piece = (struct stack_piece){ .address = sample->registers.value[REGISTER_SP],
				       .bytes = cursor_bytes(&body, room) };
	uint64_t copied = cursor_u64(&body);
	piece->size = MIN(copied, room);
	sample->stack = stack_copy_of(piece, 1, copied == room ? CUT_COPY_LIMIT : CUT_STACK_HOLE);
	sample->is_foreign_abi = abi == PERF_SAMPLE_REGS_ABI_32;
	sample->has_user_state = copied || !sample->in_kernel ||
				 !user_registers_have_outlived_stack(&sample->registers);
}

bool capture_perf_throttled_idleness(const struct perf_ring *ring)
{
	struct cursor body = cursor_over(ring->next + 1, ring->next->size - sizeof(*ring->next));
	cursor_bytes(&body, 3 * sizeof(uint64_t)); /* the time and two ids */
	return !cursor_u32(&body);
}
