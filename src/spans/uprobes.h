/* Plants probes in a file, for one process or for all. The kernel removes them if we die. */
#pragma once

#include <bpf/libbpf.h>

#include "spans/probe_points.h"

struct uprobes {
	bool has_sets; /* the kernel takes many probes at once, as it does from Linux 6.10 */
	int program;
	GThreadPool *closer; /* removing a probe takes the kernel tens of milliseconds */
};

/* Before `program` is loaded; its descriptor must be filled in afterwards. */
void uprobes_init(struct uprobes *uprobes, struct bpf_program *program);

/* Waits until the probes that were removed are gone. */
void uprobes_deinit(struct uprobes *uprobes);

/* `pid` is 0 for all. Appends the descriptors that keep the probes there. Fails with errno. */
bool uprobes_plant(const struct uprobes *uprobes, int file_fd, const GArray *points, pid_t pid,
		   GArray *descriptors);

/* Leaves `descriptors` empty. */
void uprobes_remove(const struct uprobes *uprobes, GArray *descriptors);
