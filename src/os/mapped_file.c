#include "os/mapped_file.h"

#include <elf.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"

struct map_event mapped_file_event(uint32_t pid, const struct proc_mapping *mapping)
{
	return (struct map_event){ .pid = pid,
				   .start = mapping->start,
				   .end = mapping->end,
				   .offset = mapping->offset,
				   .device = mapping->device,
				   .inode = mapping->inode,
				   .path = mapping->path };
}

bool mapped_file_is_path(const char *path)
{
	return path[0] == '/' && path[1] != '/' && !g_str_equal(path, "/dev/zero");
}

bool mapped_file_changed_since(const struct map_event *event, struct timespec stamp)
{
	/* A time in the future comes from a file server's clock, and proves nothing. */
	int64_t age = clock_read(CLOCK_REALTIME) - clock_ns_of(stamp);
	return event->time && age >= 0 && age < clock_now() - event->time;
}

static bool is_mapped_inode(const struct map_event *event, const char *path,
			    const struct stat *status)
{
	if (status->st_dev == event->device)
		return status->st_ino == event->inode;
	/* These show stat() a device of their own, and an overlay also marks the inode's top bits.
	 */
	struct statfs system;
	return (uint32_t)status->st_ino == (uint32_t)event->inode && !statfs(path, &system) &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

/*
 * A path can lead to a new file that got the old one's inode number, which only the change time
 * reveals. A link in /proc cannot, but there a rename or a deletion moves the change time.
 */
static int open_checked(const struct map_event *event, const char *path, bool is_proc_link,
			struct stat *status)
{
	struct stat seen;
	if (stat(path, &seen) || !S_ISREG(seen.st_mode) || !is_mapped_inode(event, path, &seen))
		return -1;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -1;
	if (!fstat(fd, status) && status->st_ino == seen.st_ino &&
	    !mapped_file_changed_since(event, is_proc_link ? status->st_mtim : status->st_ctim))
		return fd;
	close(fd);
	return -1;
}

/* What the process's list says of a mapping now. */
struct present {
	const struct map_event *event;
	char *path;		/* NULL if it has gone */
	uint64_t nearest_start; /* of the mappings below, of the same file, with an ELF header */
	uint64_t nearest_offset;
	bool wants_header;
};

static void compare_with_event(void *context, const struct proc_mapping *mapping)
{
	struct present *present = context;
	const struct map_event *event = present->event;
	if (mapping->inode != event->inode || mapping->device != event->device ||
	    mapping->start > event->start)
		return;
	if (event->start < mapping->end &&
	    mapping->start - mapping->offset == event->start - event->offset && !present->path)
		present->path = g_strdup(mapping->path);
	char magic[SELFMAG];
	if (present->wants_header && mapping->offset <= event->offset &&
	    proc_files_read_memory(event->pid, mapping->start, magic, SELFMAG) &&
	    !memcmp(magic, ELFMAG, SELFMAG)) {
		present->nearest_start = mapping->start;
		present->nearest_offset = mapping->offset;
	}
}

/* Memory then shows the new content, whose names are not those of the code that ran. */
static bool was_overwritten(const struct map_event *event)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/root%s", event->pid, event->path);
	struct stat status;
	return !stat(path, &status) && is_mapped_inode(event, path, &status) &&
	       mapped_file_changed_since(event, status.st_ctim);
}

struct mapped_header mapped_file_find_header(const struct map_event *event)
{
	struct present present = { .event = event, .wants_header = true };
	proc_maps_visit((pid_t)event->pid, PROC_MAPS_LAYOUT, compare_with_event, &present);
	g_autofree char *path = present.path;
	bool is_same = path && g_str_equal(path, event->path) && !was_overwritten(event);
	return (struct mapped_header){ .address = is_same ? present.nearest_start : 0,
				       .offset = present.nearest_offset };
}

/*
 * Only root may open a mapping itself. For others there is its new path, and any descriptor that
 * the process has kept. While it is still mapped, no other file can have its inode number.
 */
static int open_as_it_is_now(const struct map_event *event, struct stat *status)
{
	struct present present = { .event = event };
	proc_maps_visit((pid_t)event->pid, PROC_MAPS_LAYOUT, compare_with_event, &present);
	g_autofree char *path = present.path;
	if (!path)
		return -1;
	g_autofree char *renamed = g_strdup_printf("/proc/%u/root%s", event->pid, path);
	int fd = open_checked(event, renamed, true, status);
	g_autofree char *folder = g_strdup_printf("/proc/%u/fd", event->pid);
	g_autoptr(GDir) descriptors = fd < 0 ? g_dir_open(folder, 0, NULL) : NULL;
	for (const char *name; fd < 0 && descriptors && (name = g_dir_read_name(descriptors));) {
		g_autofree char *link = g_build_filename(folder, name, NULL);
		/* Reading a link, unlike following it, cannot wait for a file server. */
		g_autofree char *target = g_file_read_link(link, NULL);
		if (target && g_str_has_prefix(target, path))
			fd = open_checked(event, link, true, status);
	}
	return fd;
}

int mapped_file_open(const struct map_event *event, const char *const *roots, struct stat *status)
{
	g_autofree char *in_its_root = g_strdup_printf("/proc/%u/root%s", event->pid, event->path);
	g_autofree char *mapping = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64,
						   event->pid, event->start, event->end);
	g_autofree char *program = g_strdup_printf("/proc/%u/exe", event->pid);
	int fd = open_checked(event, in_its_root, false, status);
	if (fd < 0)
		fd = open_checked(event, event->path, false, status);
	for (; fd < 0 && roots && *roots; roots++) {
		g_autofree char *in_other_root = g_strconcat(*roots, event->path, NULL);
		fd = open_checked(event, in_other_root, false, status);
	}
	if (fd < 0)
		fd = open_checked(event, program, true, status);
	if (fd < 0)
		fd = open_checked(event, mapping, true, status);
	return fd < 0 ? open_as_it_is_now(event, status) : fd;
}

struct listing {
	uint32_t pid;
	void (*visit)(void *context, const struct map_event *event);
	void *context;
};

static void list_if_executable(void *context, const struct proc_mapping *mapping)
{
	const struct listing *listing = context;
	struct map_event event = mapped_file_event(listing->pid, mapping);
	if (mapping->protection & PROT_EXEC)
		listing->visit(listing->context, &event);
}

bool mapped_file_list(uint32_t pid, void (*visit)(void *context, const struct map_event *event),
		      void *context)
{
	struct listing listing = { .pid = pid, .visit = visit, .context = context };
	return proc_maps_visit((pid_t)pid, PROC_MAPS_LAYOUT, list_if_executable, &listing);
}
