#include "record/capture_bpf.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "injected/bpf/layout.h"
#include "os/cleanup.h"
#include "os/error.h"
#include "os/time_namespace.h"
#include "record/user_registers.h"

#define MIN_RING_SIZE (16 << 20)
#define BURST_RING_SIZE (64 << 20)
#define MAX_RING_SIZE (256 << 20)
#define RING_SIZE_PER_CPU (1 << 20)
/* The kernel maps the ring twice in a row. A record that wraps needs only this much of the second.
 */
#define RING_OVERHANG (2 * SAMPLER_PAGE_SIZE)

#define FIRST_FOREIGN_LIMIT (64 << 10)
/* At about 0.4 us a page, this lets copying take a tenth of the time between samples. */
#define PERIOD_NS_PER_PAGE 4000
#define MIN_PAGE_BUDGET 128
/* At this length of its interrupts, the kernel still allows 10,000 samples a second. */
#define MAX_INTERRUPT_BUDGET_NS 20000

struct mapped {
	void *memory;
	size_t size;
};

struct capture_bpf {
	struct bpf_programs programs;
	int naming_program;
	int ring;
	size_t ring_size;
	size_t page_size;
	struct mapped state;	/* a struct sampler_state */
	struct mapped consumer; /* our position */
	struct mapped producer; /* a page with the kernel's position, then the records */
	GArray *pieces;
	GArray *python_frames;
};

struct ring_header {
	uint32_t size_and_flags;
	uint32_t unused;
};

static struct sampler_state *state_of(const struct capture_bpf *capture)
{
	return capture->state.memory;
}

static bool map_memory(struct mapped *mapped, int fd, size_t size, int protection, off_t offset)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, fd, offset);
	if (memory != MAP_FAILED)
		*mapped = (struct mapped){ memory, size };
	return mapped->memory;
}

static size_t choose_ring_size(struct bpf_needs needs)
{
	if (needs.ring_size)
		return needs.ring_size;
	size_t size = needs.room_for_bursts ? BURST_RING_SIZE : MIN_RING_SIZE;
	while (size < MAX_RING_SIZE && size < (size_t)g_get_num_processors() * RING_SIZE_PER_CPU)
		size *= 2;
	return size;
}

static bool load(struct capture_bpf *capture, struct bpf_needs needs, GError **error)
{
	struct bpf_programs *programs = &capture->programs;
	if (!bpf_programs_init(programs, needs, capture->ring_size, error))
		return false;
	capture->naming_program = bpf_programs_fd(programs, "name_symbol");
	capture->ring = bpf_programs_map_fd(programs, "ring");
	size_t page = capture->page_size;
	return (map_memory(&capture->state, bpf_programs_map_fd(programs, ".bss"), page,
			   PROT_READ | PROT_WRITE, 0) &&
		map_memory(&capture->consumer, capture->ring, page, PROT_READ | PROT_WRITE, 0) &&
		map_memory(&capture->producer, capture->ring,
			   page + capture->ring_size + RING_OVERHANG, PROT_READ, (off_t)page)) ||
	       bpf_programs_explain(errno, error);
}

AUTO_DEFINE(capture_bpf)

struct capture_bpf *capture_bpf_new(struct bpf_needs needs, GError **error)
{
	struct stat namespace;
	if (stat("/proc/self/ns/pid", &namespace)) {
		error_set(error, errno, "BPF needs /proc to be mounted");
		return NULL;
	}
	AUTO(capture_bpf) capture = g_new0(struct capture_bpf, 1);
	capture->pieces = g_array_new(false, false, sizeof(struct stack_piece));
	capture->python_frames = g_array_new(false, false, sizeof(struct python_frame));
	capture->page_size = getpagesize();
	capture->ring_size = MAX(choose_ring_size(needs), capture->page_size);
	if (!load(capture, needs, error))
		return NULL;
	*state_of(capture) = (struct sampler_state){
		.ring_size = capture->ring_size,
		.kernel_page_size = capture->page_size,
		.pid_namespace = namespace.st_ino,
		.thins_floods = needs.room_for_bursts,
		.foreign_limit = FIRST_FOREIGN_LIMIT,
		.page_budget = MAX(needs.period / PERIOD_NS_PER_PAGE, MIN_PAGE_BUDGET),
		.interrupt_budget = MIN(needs.period / 10, MAX_INTERRUPT_BUDGET_NS),
	};
	return g_steal_pointer(&capture);
}

static void unmap_memory(const struct mapped *mapped)
{
	if (mapped->memory)
		munmap(mapped->memory, mapped->size);
}

void capture_bpf_free(struct capture_bpf *capture)
{
	unmap_memory(&capture->state);
	unmap_memory(&capture->consumer);
	unmap_memory(&capture->producer);
	bpf_programs_deinit(&capture->programs);
	g_array_unref(capture->pieces);
	g_array_unref(capture->python_frames);
	g_free(capture);
}

/*
 * A precise event's registers are older than the stack, so the kernel lets no program unwind from
 * them. It insists on making the whole call chain itself, for user space too.
 */
static void hand_to_program(struct perf_events *events, int program, uint64_t marks)
{
	events->bpf_program = program;
	events->attributes.sig_data = marks;
	if (events->attributes.precise_ip)
		events->attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
}

void capture_bpf_request(const struct capture_bpf *capture, struct perf_events *events,
			 uint32_t source)
{
	bool is_counter = events->attributes.type != PERF_TYPE_SOFTWARE;
	hand_to_program(events, bpf_programs_fd(&capture->programs, "take_sample"),
			source | (is_counter ? SAMPLER_COUNTER : 0));
}

void capture_bpf_pair_clocks(struct perf_events *of_threads, struct perf_events *of_cpus)
{
	hand_to_program(of_cpus, of_threads->bpf_program,
			of_threads->attributes.sig_data | SAMPLER_CPU_CLOCK);
	of_threads->attributes.sig_data |= SAMPLER_THREAD_CLOCK;
}

void capture_bpf_pace(struct capture_bpf *capture, uint32_t source, int64_t interval)
{
	state_of(capture)->paced_intervals[source] = interval;
}

void capture_bpf_set_youth(struct capture_bpf *capture, uint64_t cpu_time)
{
	state_of(capture)->youth = cpu_time;
}

bool capture_bpf_attach_tracepoint(struct capture_bpf *capture,
				   const struct perf_event_attr *attributes, uint32_t source,
				   GError **error)
{
	state_of(capture)->periods[source] = attributes->sample_period;
	return bpf_programs_hook_tracepoint(&capture->programs, attributes, source, error);
}

void capture_bpf_add_target(struct capture_bpf *capture, pid_t pid)
{
	state_of(capture)->new_target = pid;
	/* A thread that was not marked yet may have started another meanwhile. */
	bpf_programs_visit_threads(&capture->programs);
	bpf_programs_visit_threads(&capture->programs);
	state_of(capture)->new_target = 0;
}

void capture_bpf_set_filters(struct capture_bpf *capture, uint64_t cgroup, pid_t process_group,
			     bool has_images)
{
	struct sampler_state *state = state_of(capture);
	state->cgroup = cgroup;
	state->process_group = process_group;
	state->has_images = has_images;
	state->is_machine = true;
}

static void choose(struct capture_bpf *capture, struct sampler_choice choice, bool is_chosen)
{
	int map = bpf_programs_map_fd(&capture->programs, "chosen");
	if (is_chosen)
		bpf_map_update_elem(map, &choice, &(int){ 0 }, BPF_ANY);
	else
		bpf_map_delete_elem(map, &choice);
}

void capture_bpf_choose_program(struct capture_bpf *capture, const struct stat *status)
{
	choose(capture, (struct sampler_choice){ status->st_ino, status->st_size },
	       status->st_size);
}

void capture_bpf_choose_process(struct capture_bpf *capture, uint32_t pid, bool is_chosen)
{
	choose(capture, (struct sampler_choice){ pid, 0 }, is_chosen);
}

void capture_bpf_add_python_file(struct capture_bpf *capture, const struct stat *status,
				 const struct python_runtime *runtime)
{
	bpf_map_update_elem(bpf_programs_map_fd(&capture->programs, "pythons"),
			    &(struct sampler_choice){ status->st_ino, status->st_size }, runtime,
			    BPF_ANY);
	state_of(capture)->has_pythons = true;
}

void capture_bpf_set_python(struct capture_bpf *capture, uint32_t pid,
			    const struct python_runtime *runtime)
{
	int map = bpf_programs_map_fd(&capture->programs, "pythons");
	if (runtime)
		bpf_map_update_elem(map, &(struct sampler_choice){ pid, 0 }, runtime, BPF_ANY);
	else
		bpf_map_delete_elem(map, &(struct sampler_choice){ pid, 0 });
}

void capture_bpf_set_wait_period(struct capture_bpf *capture, int64_t period)
{
	state_of(capture)->wait_period = period;
}

void capture_bpf_sweep_waits(struct capture_bpf *capture, int64_t least_age)
{
	state_of(capture)->min_open_wait = least_age;
	bpf_programs_visit_threads(&capture->programs);
}

int capture_bpf_ring(const struct capture_bpf *capture)
{
	return capture->ring;
}

uint64_t capture_bpf_lost(const struct capture_bpf *capture)
{
	return __atomic_load_n(&state_of(capture)->lost, __ATOMIC_RELAXED);
}

bool capture_bpf_was_throttled(struct capture_bpf *capture, uint32_t source)
{
	return __atomic_exchange_n(&state_of(capture)->is_throttled[source], false,
				   __ATOMIC_RELAXED);
}

const char *capture_bpf_name_symbol(void *context, uint64_t address)
{
	const struct capture_bpf *capture = context;
	struct bpf_test_run_opts options = { .sz = sizeof(options) };
	state_of(capture)->symbol_address = address;
	return bpf_prog_test_run_opts(capture->naming_program, &options)
		       ? NULL
		       : state_of(capture)->symbol;
}

static uint64_t read_position(const struct capture_bpf *capture)
{
	return *(const uint64_t *)capture->consumer.memory;
}

static uint64_t write_position(const struct capture_bpf *capture)
{
	return __atomic_load_n((const uint64_t *)capture->producer.memory, __ATOMIC_ACQUIRE);
}

/* Moves `*position` past a record and returns it, or NULL if it is still being written. */
static const void *next_record(const struct capture_bpf *capture, uint64_t *position)
{
	const uint8_t *records = (const uint8_t *)capture->producer.memory + capture->page_size;
	const struct ring_header *header =
		(const void *)(records + (*position & (capture->ring_size - 1)));
	uint32_t word = __atomic_load_n(&header->size_and_flags, __ATOMIC_ACQUIRE);
	*position += sizeof(*header) + (word & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT));
	return word & BPF_RINGBUF_BUSY_BIT ? NULL : header + 1;
}

static void release_up_to(struct capture_bpf *capture, uint64_t position)
{
	__atomic_store_n((uint64_t *)capture->consumer.memory, position, __ATOMIC_RELEASE);
}

enum capture_state capture_bpf_peek(struct capture_bpf *capture, int64_t *time)
{
	/* Parts at the head belong to samples that have been read. */
	uint64_t end = write_position(capture);
	uint64_t head = read_position(capture);
	enum capture_state state = CAPTURE_EMPTY;
	for (uint64_t after = head; state == CAPTURE_EMPTY && head < end;) {
		const struct sampler_head *sample = next_record(capture, &after);
		if (!sample) {
			state = CAPTURE_BUSY;
		} else if (sample->record.kind == SAMPLER_SAMPLE) {
			*time = time_namespace_from_kernel((int64_t)sample->time);
			state = CAPTURE_READY;
		} else {
			head = after;
		}
	}
	release_up_to(capture, head);
	return state;
}

static struct blocked_call convert_call(const struct sampler_registers *saved, unsigned flags)
{
	struct blocked_call call = { .number = -1 };
	if ((flags & (SAMPLER_HAS_USER | SAMPLER_32_BIT)) == SAMPLER_HAS_USER)
		call = user_registers_call_from_bpf(saved);
	call.is_uninterruptible = flags & SAMPLER_UNINTERRUPTIBLE;
	return call;
}

/* `frames` may be NULL. */
static struct python_stack gather_parts(const struct capture_bpf *capture, GArray *pieces,
					GArray *frames, const struct sampler_head *sample,
					uint64_t position, struct stack_piece *arguments)
{
	struct python_stack python = { 0 };
	g_array_set_size(pieces, 0);
	for (uint64_t end = write_position(capture), count = 0;
	     count < sample->part_count && position < end;) {
		const struct sampler_record *record = next_record(capture, &position);
		if (!record || record->kind == SAMPLER_SAMPLE ||
		    record->stream != sample->record.stream)
			continue;
		count++;
		const struct sampler_page *page = (const void *)record;
		if (record->kind == SAMPLER_ARGUMENTS) {
			*arguments = (struct stack_piece){ page->address, page->size, page->bytes };
		} else if (record->kind == SAMPLER_PAGE) {
			struct stack_piece piece = { page->address, page->size, page->bytes };
			g_array_append_val(pieces, piece);
		} else if (record->kind == SAMPLER_PYTHON) {
			const struct sampler_python *end_of_walk = (const void *)record;
			python.status = end_of_walk->walk.status;
			python.gil = end_of_walk->gil;
		} else if (frames) {
			const struct sampler_python_frames *part = (const void *)record;
			g_array_append_vals(frames, part->frames, part->count);
			python.frames = (const struct python_frame *)frames->data;
			python.count = frames->len;
		}
	}
	return python;
}

static enum cut_reason reason_if_short(unsigned flags)
{
	if (flags & SAMPLER_RING_FULL)
		return CUT_BUFFER_FULL;
	return flags & SAMPLER_FOREIGN_STACK ? CUT_COPY_LIMIT : CUT_BAD_UNWIND_INFO;
}

static void parse(const struct capture_bpf *capture, uint64_t position, GArray *pieces,
		  GArray *frames, struct captured_sample *sample)
{
	const struct sampler_head *record = next_record(capture, &position);
	struct stack_piece arguments = { 0 };
	struct python_stack python =
		gather_parts(capture, pieces, frames, record, position, &arguments);
	uint32_t source = record->record.stream % SAMPLER_MAX_SOURCES;
	*sample = (struct captured_sample){
		.time = time_namespace_from_kernel((int64_t)record->time),
		.pid = record->pid,
		.tid = record->tid,
		.cpu = record->record.stream >> SAMPLER_SOURCE_BITS,
		.source = source == SAMPLER_WAITS   ? CAPTURED_WAIT
			  : source == SAMPLER_WAKES ? CAPTURED_WAKE
						    : source,
		.weight = record->weight,
		.amount = record->amount,
		.runnable = record->runnable,
		.length = record->length,
		.precise_pc = record->leaf,
		.is_idle = record->flags & SAMPLER_IDLE,
		.is_young = record->flags & SAMPLER_YOUNG,
		.is_exiting = record->flags & SAMPLER_EXITING,
		.is_still_waiting = record->flags & SAMPLER_STILL_WAITING,
		.is_same_wait = record->flags & SAMPLER_SAME_WAIT,
		.is_preempted = record->flags & SAMPLER_PREEMPTED,
		.in_kernel = record->flags & SAMPLER_IN_KERNEL,
		.has_user_state = record->flags & SAMPLER_HAS_USER,
		.is_foreign_abi = record->flags & SAMPLER_32_BIT,
		.stack = stack_copy_of((const struct stack_piece *)pieces->data, pieces->len,
				       reason_if_short(record->flags)),
		.arguments = arguments,
		.python = python,
	};
	if (sample->is_same_wait)
		return;
	const struct sampler_sample *whole = (const struct sampler_sample *)record;
	sample->registers = user_registers_from_bpf(&whole->registers);
	captured_sample_set_kernel_frames(sample, whole->kernel_frames, record->kernel_depth);
	sample->descriptor = whole->descriptor;
	sample->call = convert_call(&whole->registers, record->flags);
	if (source == SAMPLER_WAKES)
		sample->wake = (struct captured_wake){
			.waiter_pid = whole->wake.waiter_pid,
			.waiter_tid = whole->wake.waiter_tid,
			.futex = whole->wake.futex,
			.waker_blocked_ago = whole->wake.waker_blocked_ago,
			.waker_resumed_ago = whole->wake.waker_resumed_ago,
			.is_futex_shared = !(whole->wake.futex_operation & FUTEX_PRIVATE_FLAG),
			.was_for_disk = whole->wake.was_for_disk,
			.waker_name = whole->wake.waker_name,
			.is_outside = record->flags & SAMPLER_OUTSIDE,
			.is_kernel_thread = record->flags & SAMPLER_KERNEL_THREAD,
		};
}

void capture_bpf_parse_at(const struct capture_bpf *capture, uint64_t position, GArray *pieces,
			  struct captured_sample *sample)
{
	parse(capture, position, pieces, NULL, sample);
}

void capture_bpf_parse(struct capture_bpf *capture, struct captured_sample *sample)
{
	parse(capture, read_position(capture), capture->pieces,
	      g_array_set_size(capture->python_frames, 0), sample);
}

void capture_bpf_look_ahead(const struct capture_bpf *capture, GArray *positions)
{
	g_array_set_size(positions, 0);
	for (uint64_t at = read_position(capture), next = at, end = write_position(capture);
	     at < end; at = next) {
		const struct sampler_record *record = next_record(capture, &next);
		if (!record)
			return;
		if (record->kind == SAMPLER_SAMPLE)
			g_array_append_val(positions, at);
	}
}

void capture_bpf_advance(struct capture_bpf *capture, enum cut_reason cut)
{
	/* Only a copy that used up the present limit speaks for a higher one. */
	struct sampler_state *state = state_of(capture);
	if (cut == CUT_COPY_LIMIT && capture->pieces->len) {
		const struct stack_piece *pieces =
			(const struct stack_piece *)capture->pieces->data;
		uint64_t reach = 0;
		for (size_t i = 0; i < capture->pieces->len; i++) {
			uint64_t distance = pieces[i].address - pieces[0].address;
			if (distance <= state->foreign_limit + SAMPLER_PAGE_SIZE)
				reach = MAX(reach, distance);
		}
		state->foreign_limit =
			MAX(state->foreign_limit, MIN(4 * reach, SAMPLER_MAX_STACK_SIZE));
	}
	uint64_t position = read_position(capture);
	next_record(capture, &position);
	release_up_to(capture, position);
}
