#include "runtimes/jit_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "os/time_namespace.h"

/* Files get their times from a coarse clock, and processes from a coarser one. */
#define CLOCK_SLACK (50 * NS_PER_MS)
#define PIECE_SIZE (64 << 10)
/* So that a file without end cannot keep us from the samples. */
#define MAX_PIECES_AT_ONCE 4096
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

void jit_files_init(struct jit_files *files, uint32_t pid, int64_t started_at, bool removes_map)
{
	*files = (struct jit_files){ .pid = pid,
				     .started_at = started_at,
				     .folder = -1,
				     .removes_map = removes_map,
				     .map.fd = -1,
				     .dump.fd = -1 };
	jit_reader_init(&files->map.reader, JIT_PERF_MAP);
	jit_reader_init(&files->dump.reader, JIT_DUMP);
}

void jit_files_locate(struct jit_files *files)
{
	if (files->inner_pid)
		return;
	files->inner_pid = (uint32_t)proc_files_identity(files->pid).inner_pid ?: files->pid;
	files->user = proc_files_user((pid_t)files->pid);
	files->clock_lead = time_namespace_lead((pid_t)files->pid);
	files->started_at =
		clock_read(CLOCK_REALTIME) -
		(files->started_at ? clock_now() - files->started_at : proc_files_age(files->pid));
	g_autofree char *folder = g_strdup_printf("/proc/%u/root/tmp", files->pid);
	files->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* One that has gone already can only be taken to have been like us. */
	if (files->folder < 0 && files->inner_pid == files->pid)
		files->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (files->user == (uid_t)-1)
		files->user = geteuid();
}

/* Anyone can make a file in /tmp, and so name another user's code. */
static bool is_its_own(struct jit_files *files, const struct stat *status)
{
	bool is_owned = status->st_uid == files->user ||
			status->st_uid == proc_files_user((pid_t)files->pid);
	if (!is_owned || !S_ISREG(status->st_mode))
		files->trouble = "is not a plain file of the process's own user, and is not used";
	return is_owned && S_ISREG(status->st_mode);
}

static void open_map(struct jit_files *files)
{
	g_autofree char *name = g_strdup_printf("perf-%u.map", files->inner_pid);
	struct stat seen, opened;
	/* An older one is from another process with the same id. */
	if (fstatat(files->folder, name, &seen, AT_SYMLINK_NOFOLLOW) ||
	    clock_ns_of(seen.st_mtim) < files->started_at - CLOCK_SLACK ||
	    !is_its_own(files, &seen))
		return;
	int fd = openat(files->folder, name, OPEN_FLAGS);
	if (fd >= 0 && (fstat(fd, &opened) || !is_its_own(files, &opened))) {
		close(fd);
		return;
	}
	files->map.fd = fd;
	/* The runtime keeps it open, so nothing is left even if we are killed. */
	if (files->removes_map && fd >= 0)
		unlinkat(files->folder, name, 0);
}

bool jit_files_is_dump(const char *path)
{
	return g_str_has_suffix(path, ".dump") &&
	       g_regex_match_simple("/jit-\\d+\\.dump$", path, G_REGEX_RAW, 0);
}

void jit_files_open_dump(struct jit_files *files, const struct map_event *event)
{
	struct map_event of_any_age = *event;
	of_any_age.time = 0;
	struct stat status;
	int fd = files->dump.fd < 0 ? mapped_file_open(&of_any_age, NULL, &status) : -1;
	if (fd >= 0 && is_its_own(files, &status))
		files->dump.fd = fd;
	else if (fd >= 0)
		close(fd);
}

static bool read_file(struct jit_files *files, struct jit_file *file, struct jit_table *table)
{
	struct stat status;
	if (file->fd < 0 || fstat(file->fd, &status) || status.st_size == file->offset)
		return false;
	if (status.st_size < file->offset) {
		enum jit_format format = file->reader.format;
		jit_reader_deinit(&file->reader);
		jit_reader_init(&file->reader, format);
		file->offset = 0;
	}
	file->reader.clock_lead = files->clock_lead;
	g_autofree char *piece = g_malloc(PIECE_SIZE);
	ssize_t size;
	for (int i = 0;
	     i < MAX_PIECES_AT_ONCE && !file->reader.is_damaged && !jit_table_is_full(table) &&
	     (size = pread(file->fd, piece, PIECE_SIZE, file->offset)) > 0;
	     i++) {
		jit_reader_take(&file->reader, table, piece, size, files->read_at, clock_now());
		file->offset += size;
	}
	if (file->reader.is_damaged || file->reader.bad_lines)
		files->trouble = "is malformed, so some of its code has no name";
	if (jit_table_is_full(table))
		files->trouble =
			"has more than 4 million names or 256 MiB of them, so later code has none";
	return true;
}

bool jit_files_read(struct jit_files *files, struct jit_table *table)
{
	int64_t now = clock_now();
	jit_files_locate(files);
	if (files->map.fd < 0)
		open_map(files);
	bool has_new_code = read_file(files, jit_files_current(files), table);
	files->read_at = now;
	return has_new_code;
}

void jit_files_deinit(struct jit_files *files)
{
	const int fds[] = { files->folder, files->map.fd, files->dump.fd };
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
	jit_reader_deinit(&files->map.reader);
	jit_reader_deinit(&files->dump.reader);
}
