#include "os/proc_maps.h"

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/proc_files.h"

#define DELETED_SUFFIX " (deleted)"
#define PIECE_SIZE 1024

/* The kernel's PROCMAP_QUERY, which older headers lack. */
struct mapping_query {
	uint64_t size, flags, address;
	uint64_t start, end, permissions, page_size, offset, inode;
	uint32_t major, minor, path_size, build_id_size;
	uint64_t path, build_id;
};

#define QUERY_MAPPING _IOWR('f', 17, struct mapping_query)
#define QUERIED_PROTECTION (PROT_READ | PROT_WRITE | PROT_EXEC)
#define QUERIED_IS_SHARED 8

void proc_maps_tidy_path(char *path)
{
	if (g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
}

/* It is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_heading(char *at, struct proc_mapping *mapping)
{
	*mapping = (struct proc_mapping){ .start = g_ascii_strtoull(at, &at, 16) };
	mapping->end = g_ascii_strtoull(at + (*at == '-'), &at, 16);
	if (strlen(at) < sizeof(" r-xp"))
		return false;
	mapping->protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
			      (at[3] == 'x' ? PROT_EXEC : 0);
	mapping->is_shared = at[4] == 's';
	mapping->offset = g_ascii_strtoull(at + sizeof(" r-xp"), &at, 16);
	unsigned major = g_ascii_strtoull(at, &at, 16);
	mapping->device = makedev(major, g_ascii_strtoull(at + (*at == ':'), &at, 16));
	mapping->inode = g_ascii_strtoull(at, &at, 10);
	at += strspn(at, " ");
	proc_maps_tidy_path(at);
	mapping->path = at;
	return true;
}

static int64_t parse_size(const char *line)
{
	return g_ascii_strtoll(strchr(line, ':') + 1, NULL, 10) * 1024;
}

static void parse_use(const char *line, struct proc_mapping *mapping)
{
	if (g_str_has_prefix(line, "Rss:"))
		mapping->resident_bytes = parse_size(line);
	if (g_str_has_prefix(line, "Anonymous:"))
		mapping->resident_anonymous_bytes = parse_size(line);
	if (g_str_has_prefix(line, "Anonymous:") || g_str_has_prefix(line, "Swap:"))
		mapping->anonymous_bytes += parse_size(line);
	if (!g_str_has_prefix(line, "VmFlags:"))
		return;
	mapping->is_locked = strstr(line, " lo");
	mapping->is_kept_from_forks = strstr(line, " dc") || strstr(line, " wf");
	mapping->is_kept_from_dumps = strstr(line, " dd");
	mapping->is_unreserved = strstr(line, " nr");
	mapping->is_sparse = mapping->is_unreserved || strstr(line, " nh");
}

static void parse(char *text, proc_maps_visitor *visit, void *context)
{
	struct proc_mapping mapping = { 0 };
	bool has_mapping = false;
	for (char *line; (line = strsep(&text, "\n"));) {
		if (g_ascii_isupper(*line)) {
			parse_use(line, &mapping);
			continue;
		}
		if (has_mapping)
			visit(context, &mapping);
		has_mapping = parse_heading(line, &mapping);
	}
}

bool proc_maps_visit(pid_t pid, enum proc_maps_detail detail, proc_maps_visitor *visit,
		     void *context)
{
	/* The main thread comes first, but shows nothing if it has ended before the others. */
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
	for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
		g_autofree char *name = g_strdup_printf("task/%s/%s", tid,
							detail == PROC_MAPS_USE ? "smaps" : "maps");
		g_autofree char *text = proc_files_read(pid, name, NULL);
		if (text && *text) {
			parse(text, visit, context);
			return true;
		}
	}
	return false;
}

bool proc_maps_visit_open(int fd, proc_maps_visitor *visit, void *context, const bool *is_enough)
{
	g_autoptr(GString) text = g_string_new(NULL);
	char piece[PIECE_SIZE];
	off_t offset = 0;
	for (ssize_t size; !*is_enough && (size = pread(fd, piece, sizeof(piece), offset)) > 0;
	     offset += size) {
		g_string_append_len(text, piece, size);
		char *end = strrchr(text->str, '\n');
		if (!end)
			continue;
		g_autofree char *lines = g_strndup(text->str, end + 1 - text->str);
		g_string_erase(text, 0, end + 1 - text->str);
		parse(lines, visit, context);
	}
	return offset;
}

bool proc_maps_visit_one(int fd, uint64_t address, proc_maps_visitor *visit, void *context)
{
	char path[PATH_MAX] = "";
	struct mapping_query query = { .size = sizeof(query),
				       .address = address,
				       .path_size = sizeof(path),
				       .path = (uintptr_t)path };
	if (ioctl(fd, QUERY_MAPPING, &query))
		return errno == ENOENT;
	proc_maps_tidy_path(path);
	visit(context,
	      &(struct proc_mapping){ .start = query.start,
				      .end = query.end,
				      .offset = query.offset,
				      .device = makedev(query.major, query.minor),
				      .inode = query.inode,
				      .protection = (int)query.permissions & QUERIED_PROTECTION,
				      .is_shared = query.permissions & QUERIED_IS_SHARED,
				      .path = path });
	return true;
}
