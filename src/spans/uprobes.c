#include "spans/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "events/access.h"

#define ATTACH_UPROBE_MULTI 48 /* which older headers lack, as they do the struct below */
#define MAX_CLOSERS 8

struct set_attributes {
	uint32_t program, target, attach_type, flags;
	uint64_t path, offsets, counter_offsets, cookies;
	uint32_t count, set_flags, pid, unused;
};

static int create_set(int program, const char *path, const uint64_t *offsets,
		      const uint64_t *cookies, size_t count, pid_t pid)
{
	struct set_attributes attributes = { .program = program,
					     .attach_type = ATTACH_UPROBE_MULTI,
					     .path = (uintptr_t)path,
					     .offsets = (uintptr_t)offsets,
					     .cookies = (uintptr_t)cookies,
					     .count = count,
					     .pid = pid };
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/*
 * A kernel with sets finds that a folder is no file. At first their pid chose only one thread, and
 * the same change that mended this made it refuse a negative one.
 */
static bool has_sound_sets(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = ATTACH_UPROBE_MULTI };
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", nothing,
				    G_N_ELEMENTS(nothing), &options);
	if (program < 0)
		return false;
	const uint64_t offset = 0;
	bool is_sound = create_set(program, "/", &offset, NULL, 1, 0) < 0 && errno == EBADF &&
			create_set(program, "/", &offset, NULL, 1, -1) < 0 && errno == EINVAL;
	close(program);
	return is_sound;
}

static void close_descriptor(void *fd, void *unused)
{
	close(GPOINTER_TO_INT(fd));
}

void uprobes_init(struct uprobes *uprobes, struct bpf_program *program)
{
	*uprobes = (struct uprobes){
		.has_sets = has_sound_sets(),
		.closer = g_thread_pool_new(close_descriptor, NULL, MAX_CLOSERS, false, NULL),
	};
	if (uprobes->has_sets)
		bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

void uprobes_deinit(struct uprobes *uprobes)
{
	if (uprobes->closer)
		g_thread_pool_free(g_steal_pointer(&uprobes->closer), false, true);
}

/* The link holds the event. */
static int create_single(int program, const char *path, uint64_t offset, uint64_t cookie, pid_t pid)
{
	g_autofree char *type = NULL;
	if (!g_file_get_contents("/sys/bus/event_source/devices/uprobe/type", &type, NULL, NULL)) {
		errno = EOPNOTSUPP;
		return -1;
	}
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = g_ascii_strtoull(type, NULL, 10),
					      .uprobe_path = (uintptr_t)path,
					      .probe_offset = offset };
	int event = event_open(&attributes, pid ?: -1, pid ? -1 : 0, 0);
	if (event < 0)
		return -1;
	struct bpf_link_create_opts options = { .sz = sizeof(options),
						.perf_event.bpf_cookie = cookie };
	int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	int cause = errno;
	close(event);
	errno = cause;
	return link;
}

static bool keep(GArray *descriptors, int fd)
{
	if (fd >= 0)
		g_array_append_val(descriptors, fd);
	return fd >= 0;
}

/* Entries come last, so that no call begins whose end has no probe yet. */
bool uprobes_plant(const struct uprobes *uprobes, int file_fd, const GArray *points, pid_t pid,
		   GArray *descriptors)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file_fd);
	g_autofree uint64_t *offsets = g_new(uint64_t, points->len);
	g_autofree uint64_t *cookies = g_new(uint64_t, points->len);
	size_t first = 0;
	size_t last = points->len;
	for (size_t i = 0; i < points->len; i++) {
		const struct probe_point *point = &g_array_index(points, struct probe_point, i);
		size_t place = point->cookie.roles & PROBE_ENTRY ? --last : first++;
		offsets[place] = point->offset;
		cookies[place] = point->cookie.whole;
	}
	if (uprobes->has_sets)
		return keep(descriptors,
			    create_set(uprobes->program, path, offsets, cookies, points->len, pid));
	for (size_t i = 0; i < points->len; i++) {
		if (!keep(descriptors,
			  create_single(uprobes->program, path, offsets[i], cookies[i], pid)))
			return false;
	}
	return true;
}

void uprobes_remove(const struct uprobes *uprobes, GArray *descriptors)
{
	for (size_t i = 0; i < descriptors->len; i++)
		g_thread_pool_push(uprobes->closer,
				   GINT_TO_POINTER(g_array_index(descriptors, int, i)), NULL);
	g_array_set_size(descriptors, 0);
}
