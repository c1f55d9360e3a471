#include "record/capture_bpf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bpf/layout.h"
#include "profile/cleanup.h"
#include "profile/error.h"

#define MIN_RING_SIZE (16 << 20)
#define MAX_RING_SIZE (256 << 20)
#define RING_SIZE_PER_CPU (1 << 20)
/* The kernel maps the ring twice in a row. A record that wraps needs only this much of the second.
 */
#define RING_OVERHANG (2 * SAMPLER_PAGE_SIZE)

#define FIRST_FOREIGN_LIMIT (64 << 10)
/* At about 0.4 us a page, this lets copying take a tenth of the time between samples. */
#define PERIOD_NS_PER_PAGE 4000
#define MIN_PAGE_BUDGET 128

extern const char sampler_object[], sampler_object_end[];

struct mapped {
	void *memory;
	size_t size;
};

struct capture_bpf {
	struct bpf_object *object;
	int program;
	int naming_program;
	int ring;
	size_t ring_size;
	struct mapped state;	/* a struct sampler_state */
	struct mapped consumer; /* our position */
	struct mapped producer; /* a page with the kernel's position, then the records */
	GArray *pieces;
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

static size_t choose_ring_size(void)
{
	size_t size = MIN_RING_SIZE;
	while (size < MAX_RING_SIZE && size < (size_t)g_get_num_processors() * RING_SIZE_PER_CPU)
		size *= 2;
	return size;
}

static bool explain(int cause, GError **error)
{
	if ((cause == EPERM || cause == EACCES) && geteuid())
		return error_set(error, cause, "BPF needs root, or CAP_BPF and CAP_PERFMON");
	if (cause == EPERM || cause == ENOSYS)
		return error_set(
			error, cause,
			"BPF is forbidden here; a container needs CAP_BPF and CAP_PERFMON");
	return error_set(error, cause,
			 "the BPF program did not load (%s); it needs Linux 5.15 with BTF",
			 g_strerror(cause));
}

static bool load(struct capture_bpf *capture, GError **error)
{
	libbpf_set_print(NULL);
	struct bpf_object *object =
		bpf_object__open_mem(sampler_object, sampler_object_end - sampler_object, NULL);
	long failure = libbpf_get_error(object);
	if (failure)
		return explain((int)-failure, error);
	capture->object = object;
	struct bpf_map *ring = bpf_object__find_map_by_name(object, "ring");
	bpf_map__set_max_entries(ring, capture->ring_size);
	if (bpf_object__load(object))
		return explain(errno, error);

	capture->program = bpf_program__fd(bpf_object__find_program_by_name(object, "take_sample"));
	capture->naming_program =
		bpf_program__fd(bpf_object__find_program_by_name(object, "name_symbol"));
	capture->ring = bpf_map__fd(ring);
	size_t page = SAMPLER_PAGE_SIZE;
	int variables = bpf_object__find_map_fd_by_name(object, ".bss");
	if (!map_memory(&capture->state, variables, page, PROT_READ | PROT_WRITE, 0) ||
	    !map_memory(&capture->consumer, capture->ring, page, PROT_READ | PROT_WRITE, 0) ||
	    !map_memory(&capture->producer, capture->ring,
			page + capture->ring_size + RING_OVERHANG, PROT_READ, (off_t)page))
		return explain(errno, error);
	return true;
}

AUTO_DEFINE(capture_bpf)

struct capture_bpf *capture_bpf_new(int64_t period, GError **error)
{
	struct stat namespace;
	if (stat("/proc/self/ns/pid", &namespace)) {
		error_set(error, errno, "BPF needs /proc to be mounted");
		return NULL;
	}
	AUTO(capture_bpf) capture = g_new0(struct capture_bpf, 1);
	capture->pieces = g_array_new(false, false, sizeof(struct stack_piece));
	capture->ring_size = choose_ring_size();
	if (!load(capture, error))
		return NULL;
	*state_of(capture) = (struct sampler_state){
		.ring_size = capture->ring_size,
		.pid_namespace = namespace.st_ino,
		.foreign_limit = FIRST_FOREIGN_LIMIT,
		.page_budget = MAX(period / PERIOD_NS_PER_PAGE, MIN_PAGE_BUDGET),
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
	bpf_object__close(capture->object);
	g_array_unref(capture->pieces);
	g_free(capture);
}

int capture_bpf_program(const struct capture_bpf *capture)
{
	return capture->program;
}

int capture_bpf_ring(const struct capture_bpf *capture)
{
	return capture->ring;
}

uint64_t capture_bpf_lost(const struct capture_bpf *capture)
{
	return __atomic_load_n(&state_of(capture)->lost, __ATOMIC_RELAXED);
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
	const uint8_t *records = (const uint8_t *)capture->producer.memory + SAMPLER_PAGE_SIZE;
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
	/* Pages at the head belong to samples that have been read. */
	uint64_t end = write_position(capture);
	uint64_t head = read_position(capture);
	enum capture_state state = CAPTURE_EMPTY;
	for (uint64_t after = head; state == CAPTURE_EMPTY && head < end;) {
		const struct sampler_sample *sample = next_record(capture, &after);
		if (!sample) {
			state = CAPTURE_BUSY;
		} else if (sample->record.kind == SAMPLER_SAMPLE) {
			*time = (int64_t)sample->time;
			state = CAPTURE_READY;
		} else {
			head = after;
		}
	}
	release_up_to(capture, head);
	return state;
}

static struct registers convert_registers(const struct sampler_registers *from)
{
	return (struct registers){
		.value = { from->ax, from->dx, from->cx, from->bx, from->si, from->di, from->bp,
			   from->sp, from->r8, from->r9, from->r10, from->r11, from->r12, from->r13,
			   from->r14, from->r15, from->ip },
		.known = REGISTERS_ALL,
	};
}

static void gather_pages(struct capture_bpf *capture, const struct sampler_sample *sample,
			 uint64_t position)
{
	g_array_set_size(capture->pieces, 0);
	for (uint64_t end = write_position(capture);
	     capture->pieces->len < sample->page_count && position < end;) {
		const struct sampler_page *page = next_record(capture, &position);
		if (!page || page->record.kind != SAMPLER_PAGE ||
		    page->record.cpu != sample->record.cpu)
			continue;
		struct stack_piece piece = { page->address, page->size, page->bytes };
		g_array_append_val(capture->pieces, piece);
	}
}

static enum cut_reason reason_if_short(unsigned flags)
{
	if (flags & SAMPLER_RING_FULL)
		return CUT_BUFFER_FULL;
	return flags & SAMPLER_FOREIGN_STACK ? CUT_COPY_LIMIT : CUT_BAD_UNWIND_INFO;
}

void capture_bpf_parse(struct capture_bpf *capture, struct captured_sample *sample)
{
	uint64_t position = read_position(capture);
	const struct sampler_sample *record = next_record(capture, &position);
	gather_pages(capture, record, position);
	*sample = (struct captured_sample){
		.time = (int64_t)record->time,
		.pid = record->pid,
		.tid = record->tid,
		.cpu = record->record.cpu,
		.weight = record->weight,
		.in_kernel = record->flags & SAMPLER_IN_KERNEL,
		.has_user_state = record->flags & SAMPLER_HAS_USER,
		.is_foreign_abi = record->flags & SAMPLER_32_BIT,
		.registers = convert_registers(&record->registers),
		.stack = stack_copy_of((const struct stack_piece *)capture->pieces->data,
				       capture->pieces->len, reason_if_short(record->flags)),
		.kernel_frames = record->kernel_frames,
		.kernel_depth = record->kernel_depth,
	};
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
