#include "record/bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "events/access.h"
#include "os/advice.h"
#include "record/kernel_types.h"

#define MAX_TYPES_SIZE (1 << 20)

extern const char sampler_object[], sampler_object_end[];

bool bpf_programs_explain(int cause, GError **error)
{
	if ((cause == EPERM || cause == EACCES) && geteuid())
		return error_set(error, cause, "BPF needs root, or " ADVICE_BPF);
	if (cause == EPERM || cause == ENOSYS)
		return error_set(error, cause, "BPF is forbidden here; " ADVICE_BPF_FILTERED);
	return error_set(error, cause, "the BPF program did not load (%s); " ADVICE_OLD_KERNEL,
			 g_strerror(cause));
}

static struct bpf_program *find(const struct bpf_programs *programs, const char *name)
{
	return bpf_object__find_program_by_name(programs->object, name);
}

int bpf_programs_fd(const struct bpf_programs *programs, const char *name)
{
	return bpf_program__fd(find(programs, name));
}

int bpf_programs_map_fd(const struct bpf_programs *programs, const char *name)
{
	return bpf_object__find_map_fd_by_name(programs->object, name);
}

static bool has_resume_tracepoint(void)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	bool has_it =
		!libbpf_get_error(kernel) &&
		btf__find_by_name_kind(kernel, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF) > 0;
	btf__free(kernel);
	return has_it;
}

static void choose_programs(struct bpf_programs *programs, struct bpf_needs needs)
{
	bool is_new = needs.waits && has_resume_tracepoint();
	const struct {
		const char *name;
		bool is_needed;
	} choices[] = {
		{ "take_tracepoint", needs.tracepoints },
		{ "follow_fork", needs.tracepoints || needs.waits },
		{ "visit_thread", needs.tracepoints || needs.waits },
		{ "leave_cpu", needs.waits },
		{ "wake_up", needs.waits },
		{ "resume", is_new },
		{ "resume_by_probe", needs.waits && !is_new },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
		bpf_program__set_autoload(find(programs, choices[i].name), choices[i].is_needed);
}

static bool keep_hook(struct bpf_programs *programs, struct bpf_link *link)
{
	errno = (int)-libbpf_get_error(link);
	if (errno)
		return false;
	g_ptr_array_add(programs->hooks, link);
	return true;
}

static bool hook_scheduler(struct bpf_programs *programs, GError **error)
{
	static const char *const names[] = { "follow_fork", "resume", "wake_up", "leave_cpu" };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct bpf_program *program = find(programs, names[i]);
		if (bpf_program__fd(program) >= 0 &&
		    !keep_hook(programs, bpf_program__attach(program)))
			return bpf_programs_explain(errno, error);
	}
	/* gcc gives the function a suffix, and clang does not. */
	struct bpf_program *probe = find(programs, "resume_by_probe");
	return bpf_program__fd(probe) < 0 ||
	       keep_hook(programs,
			 bpf_program__attach_kprobe(probe, false, "finish_task_switch.isra.0")) ||
	       keep_hook(programs,
			 bpf_program__attach_kprobe(probe, false, "finish_task_switch")) ||
	       error_set(error, errno,
			 "stacks of waits need Linux 6.16, or a kprobe on finish_task_switch (%s)",
			 g_strerror(errno));
}

static void free_hook(void *link)
{
	bpf_link__destroy(link);
}

/* Without it, libbpf reads the kernel's own. "ulimit -f" holds even for a file in memory. */
static int open_types_file(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < MAX_TYPES_SIZE)
		return -1;
	return memfd_create("tally-kernel-types", MFD_CLOEXEC);
}

static bool write_kernel_types(const struct bpf_object *object, int fd)
{
	g_autoptr(GBytes) types = kernel_types_for(bpf_object__btf(object));
	errno = ESRCH;
	return types && write(fd, g_bytes_get_data(types, NULL), g_bytes_get_size(types)) ==
				(ssize_t)g_bytes_get_size(types);
}

/* libbpf wants the path of the kernel's types when it opens an object, and reads them to load it.
 */
static bool load(struct bpf_programs *programs, struct bpf_needs needs, size_t ring_size,
		 int types_fd, GError **error)
{
	g_autofree char *types_path =
		types_fd < 0 ? NULL : g_strdup_printf("/proc/self/fd/%d", types_fd);
	struct bpf_object_open_opts options = { .sz = sizeof(options),
						.btf_custom_path = types_path };
	struct bpf_object *object =
		bpf_object__open_mem(sampler_object, sampler_object_end - sampler_object, &options);
	long failure = libbpf_get_error(object);
	if (failure)
		return bpf_programs_explain((int)-failure, error);
	programs->object = object;
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "ring"), ring_size);
	if (!needs.chooses_images)
		bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "chosen"), 1);
	bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.machine"),
				   &needs.is_machine, sizeof(needs.is_machine));
	choose_programs(programs, needs);
	return ((!types_path || write_kernel_types(object, types_fd)) &&
		!bpf_object__load(object)) ||
	       bpf_programs_explain(errno, error);
}

bool bpf_programs_init(struct bpf_programs *programs, struct bpf_needs needs, size_t ring_size,
		       GError **error)
{
	*programs = (struct bpf_programs){ .hooks = g_ptr_array_new_with_free_func(free_hook) };
	libbpf_set_print(NULL);
	int types_fd = open_types_file();
	bool is_loaded = load(programs, needs, ring_size, types_fd, error);
	if (types_fd >= 0)
		close(types_fd);
	if (!is_loaded)
		return false;
	if (!needs.tracepoints && !needs.waits)
		return true;
	struct bpf_link *visitor = bpf_program__attach_iter(find(programs, "visit_thread"), NULL);
	if (libbpf_get_error(visitor))
		return bpf_programs_explain(errno, error);
	programs->visitor = visitor;
	return hook_scheduler(programs, error);
}

void bpf_programs_deinit(struct bpf_programs *programs)
{
	g_clear_pointer(&programs->hooks, g_ptr_array_unref);
	bpf_link__destroy(programs->visitor);
	bpf_object__close(programs->object);
}

bool bpf_programs_hook_tracepoint(struct bpf_programs *programs,
				  const struct perf_event_attr *attributes, uint32_t source,
				  GError **error)
{
	/* The program runs wherever the tracepoint is hit, whatever its event is opened for. */
	struct perf_event_attr own = { .size = sizeof(own),
				       .type = attributes->type,
				       .config = attributes->config };
	int fd = event_open(&own, 0, -1, 0);
	struct bpf_perf_event_opts options = { .sz = sizeof(options), .bpf_cookie = source };
	if (fd >= 0 &&
	    keep_hook(programs, bpf_program__attach_perf_event_opts(
					find(programs, "take_tracepoint"), fd, &options)))
		return true;
	error_set(error, errno, "cannot attach BPF to a tracepoint: %s; try --capture perf",
		  g_strerror(errno));
	if (fd >= 0)
		close(fd);
	return false;
}

void bpf_programs_visit_threads(const struct bpf_programs *programs)
{
	int fd = programs->visitor ? bpf_iter_create(bpf_link__fd(programs->visitor)) : -1;
	if (fd < 0)
		return;
	char nothing;
	while (read(fd, &nothing, sizeof(nothing)) < 0 && errno == EAGAIN)
		continue;
	close(fd);
}
