#include "spans/probe_program.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/time_namespace.h"
#include "record/bpf_programs.h"

#define SWEEP_INTERVAL NS_PER_SECOND
#define MAX_RECORDS_AT_ONCE 200000
#define CALLS_AT_ONCE 1024

extern const char spans_object[], spans_object_end[];

static int map_fd(const struct probe_program *program, const char *name)
{
	return bpf_object__find_map_fd_by_name(program->object, name);
}

static void add_span(struct probe_program *program, const struct probe_record *record,
		     uint32_t flags)
{
	if (record->function >= program->names->len)
		return;
	program->cut_short += record->kind == PROBE_CUT_SHORT;
	struct raw_span span = {
		.name = span_batch_name(program->batch, program->names->pdata[record->function]),
		.start = time_namespace_from_kernel((int64_t)record->start),
		.duration = MAX((int64_t)(record->end - record->start), 0),
		.pid = record->pid,
		.tid = record->tid,
		.weight = 1,
		.flags = flags,
	};
	span_batch_add(program->batch, span);
}

/* A result below 0 interrupts the reading, which busy targets could otherwise keep going. */
static int take_record(void *context, void *data, size_t size)
{
	struct probe_program *program = context;
	const struct probe_record *record = data;
	if (record->kind != PROBE_WANTS_RETURN)
		add_span(program, record, record->kind == PROBE_MIGRATED ? SPAN_MIGRATED : 0);
	else if (!program->is_concluded)
		program->probe_return(program->context, (pid_t)record->pid, record->start,
				      record->function);
	return program->batch->waiting->len > MAX_RECORDS_AT_ONCE && !program->is_concluded ? -1
											    : 0;
}

static bool attach_hooks(struct probe_program *program)
{
	static const char *const names[] = { "follow_fork", "follow_exec" };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		program->hooks[i] = bpf_program__attach(
			bpf_object__find_program_by_name(program->object, names[i]));
		if (!program->hooks[i])
			return false;
	}
	return true;
}

bool probe_program_load(struct probe_program *program, GError **error)
{
	libbpf_set_print(NULL);
	program->object = bpf_object__open_mem(spans_object, spans_object_end - spans_object, NULL);
	if (!program->object)
		return bpf_programs_explain(errno, error);
	struct bpf_program *probe = bpf_object__find_program_by_name(program->object, "take_probe");
	uprobes_init(&program->uprobes, probe);
	struct stat namespace;
	if (bpf_object__load(program->object) || !attach_hooks(program) ||
	    stat("/proc/self/ns/pid", &namespace))
		return bpf_programs_explain(errno, error);
	program->uprobes.program = bpf_program__fd(probe);
	void *state = mmap(NULL, sizeof(*program->state), PROT_READ | PROT_WRITE, MAP_SHARED,
			   map_fd(program, ".bss"), 0);
	if (state == MAP_FAILED)
		return bpf_programs_explain(errno, error);
	program->state = state;
	program->state->pid_namespace = namespace.st_ino;
	program->ring = ring_buffer__new(map_fd(program, "ring"), take_record, program, NULL);
	return program->ring || bpf_programs_explain(errno, error);
}

void probe_program_deinit(struct probe_program *program)
{
	uprobes_deinit(&program->uprobes);
	ring_buffer__free(program->ring);
	if (program->state)
		munmap((void *)program->state, sizeof(*program->state));
	for (size_t i = 0; i < G_N_ELEMENTS(program->hooks); i++)
		bpf_link__destroy(program->hooks[i]);
	bpf_object__close(program->object);
}

void probe_program_add_target(struct probe_program *program, pid_t pid, bool is_waiting)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0)
		return;
	bpf_map_update_elem(map_fd(program, "threads"), &pidfd,
			    &(struct probe_thread){ .is_waiting = is_waiting }, BPF_NOEXIST);
	close(pidfd);
}

/* If nobody will end a call, takes it as unfinished. A goroutine outlives its first thread. */
static void sweep_call(struct probe_program *program, const struct probe_call_key *key,
		       const struct probe_call *call)
{
	struct thread_index *threads = &program->batch->threads;
	int64_t start = time_namespace_from_kernel((int64_t)call->start);
	uint32_t row =
		thread_index_find(threads, key->pid, key->goroutine ? key->pid : call->tid, start);
	int64_t end = row ? thread_index_end_of(threads, row) : 0;
	struct probe_call now;
	if ((!end && !program->is_concluded) ||
	    bpf_map_lookup_and_delete_elem(map_fd(program, "calls"), key, &now))
		return;
	struct probe_record record = {
		.start = now.start,
		.end = now.left_at ?: call->start + (end ?: clock_now()) - start,
		.pid = key->pid,
		.tid = now.tid,
		.function = key->function,
		.kind = now.left_at ? PROBE_CUT_SHORT : PROBE_FINISHED,
	};
	add_span(program, &record, now.left_at ? 0 : SPAN_UNFINISHED);
}

static void sweep_calls(struct probe_program *program)
{
	program->swept_at = clock_now();
	g_autofree struct probe_call_key *keys = g_new(struct probe_call_key, CALLS_AT_ONCE);
	g_autofree struct probe_call *calls = g_new(struct probe_call, CALLS_AT_ONCE);
	uint32_t position;
	int failure = 0;
	for (uint32_t *from = NULL; !failure; from = &position) {
		uint32_t count = CALLS_AT_ONCE;
		failure = bpf_map_lookup_batch(map_fd(program, "calls"), from, &position, keys,
					       calls, &count, NULL);
		for (size_t i = 0; (!failure || failure == -ENOENT) && i < count; i++)
			sweep_call(program, &keys[i], &calls[i]);
	}
}

void probe_program_drain(struct probe_program *program)
{
	ring_buffer__consume(program->ring);
	if (clock_now() - program->swept_at >= SWEEP_INTERVAL)
		sweep_calls(program);
}

static void report_loss(struct probe_program *program, uint64_t count, const char *what)
{
	if (count)
		span_batch_gap(program->batch, 0,
			       "%" G_GUINT64_FORMAT " of the calls for --span %s", count, what);
}

void probe_program_conclude(struct probe_program *program)
{
	program->is_concluded = true;
	for (size_t i = 0; i < PROBE_MAX_FILES; i++)
		program->state->scopes[i] = PROBE_ALWAYS;
	sweep_calls(program);
	ring_buffer__consume(program->ring);
	report_loss(program, program->state->lost, "were lost, since there were too many at once");
	report_loss(program, program->state->abandoned,
		    "never returned and are left out, as after a panic in Go or Rust");
	report_loss(program, program->cut_short,
		    "are timed only up to the jump with which they end in another function");
}
