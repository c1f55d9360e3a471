#include "os/proc_files.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_maps.h"
#include "os/proc_status.h"

#define STOLEN_TIME_COLUMN 8

#define READ_SIZE 4096

char *proc_files_read(uint32_t id, const char *name, size_t *size)
{
	int fd = proc_files_open((pid_t)id, name);
	if (fd < 0)
		return NULL;
	/* This is done for every new process, and GLib's way, through stdio, costs more. */
	g_autoptr(GString) content = g_string_new(NULL);
	char piece[READ_SIZE];
	ssize_t count;
	while ((count = TEMP_FAILURE_RETRY(read(fd, piece, sizeof(piece)))) > 0)
		g_string_append_len(content, piece, count);
	close(fd);
	if (size)
		*size = content->len;
	return count ? NULL : g_string_free(g_steal_pointer(&content), false);
}

char *proc_files_name(uint32_t tid)
{
	size_t size = 0;
	char *name = proc_files_read(tid, "comm", &size);
	if (name && size)
		name[size - 1] = '\0';
	return name;
}

char **proc_files_command(uint32_t pid)
{
	size_t size = 0;
	g_autofree char *text = proc_files_read(pid, "cmdline", &size);
	return text ? proc_files_split_command(text, size) : NULL;
}

char **proc_files_split_command(const char *bytes, size_t size)
{
	if (!size || !*bytes)
		return NULL;
	g_autofree char *text = memcpy(g_malloc0(size + 1), bytes, size);
	/* Padding is zeros or blanks. One empty argument at the end is more likely meant. */
	size_t end = size;
	while (end > 1 && (!text[end - 1] || text[end - 1] == ' '))
		end--;
	if (size - end > 2 || !memchr(text, 0, end))
		text[size = end] = '\0';
	GPtrArray *words = g_ptr_array_new();
	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		g_ptr_array_add(words, g_strdup(text + at));
	g_ptr_array_add(words, NULL);
	return (char **)g_ptr_array_free(words, false);
}

char *proc_files_program(uint32_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%u/exe", pid);
	char *path = g_file_read_link(link, NULL);
	if (path)
		proc_maps_tidy_path(path);
	return path;
}

char *proc_files_cgroup(uint32_t pid)
{
	g_autofree char *text = proc_files_read(pid, "cgroup", NULL);
	const char *line = text ? g_strrstr(text, "0::/") : NULL;
	return line ? g_strndup(line + strlen("0::"), strcspn(line, "\n") - strlen("0::")) : NULL;
}

GArray *proc_files_list(pid_t group)
{
	GArray *pids = g_array_new(false, false, sizeof(pid_t));
	g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
		if (pid && (!group || getpgid(pid) == group))
			g_array_append_val(pids, pid);
	}
	return pids;
}

char proc_files_state(uint32_t tid)
{
	struct proc_status status;
	proc_status_read((pid_t)tid, &status);
	return status.state;
}

pid_t proc_files_parent(pid_t pid)
{
	struct proc_status status;
	proc_status_read(pid, &status);
	return status.parent;
}

/* The lists of children in /proc can skip one while its siblings end, so this asks each process. */
static GHashTable *list_children_by_parent(void)
{
	GHashTable *families =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GArray) all = proc_files_list(0);
	for (size_t i = 0; i < all->len; i++) {
		pid_t pid = g_array_index(all, pid_t, i);
		void *parent = GINT_TO_POINTER(proc_files_parent(pid));
		if (!g_hash_table_contains(families, parent))
			g_hash_table_insert(families, parent,
					    g_array_new(false, false, sizeof(pid_t)));
		g_array_append_val(g_hash_table_lookup(families, parent), pid);
	}
	return families;
}

void proc_files_add_descendants(GArray *pids)
{
	g_autoptr(GHashTable) families = list_children_by_parent();
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < pids->len;) {
		if (g_hash_table_add(listed, GINT_TO_POINTER(g_array_index(pids, pid_t, i))))
			i++;
		else
			g_array_remove_index(pids, i);
	}
	g_hash_table_add(listed, GINT_TO_POINTER(getpid()));
	for (size_t i = 0; i < pids->len; i++) {
		const GArray *children = g_hash_table_lookup(
			families, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
		for (size_t j = 0; children && j < children->len; j++) {
			pid_t child = g_array_index(children, pid_t, j);
			if (g_hash_table_add(listed, GINT_TO_POINTER(child)))
				g_array_append_val(pids, child);
		}
	}
}

GArray *proc_files_descendants(pid_t ancestor)
{
	GArray *pids = g_array_new(false, false, sizeof(pid_t));
	g_array_append_val(pids, ancestor);
	proc_files_add_descendants(pids);
	return g_array_remove_index(pids, 0);
}

int64_t proc_files_age(uint32_t pid)
{
	struct proc_status status;
	return proc_status_read((pid_t)pid, &status) ? clock_read(CLOCK_BOOTTIME) - status.started
						     : 0;
}

/* The last number in the line of a status that starts with `label`. */
static uint32_t last_number_of(char *status, const char *label)
{
	char *rest = status ? strstr(status, label) : NULL;
	uint32_t number = 0;
	for (rest = rest ? strchr(rest, '\t') : NULL; rest && *rest == '\t';)
		number = g_ascii_strtoull(rest + 1, &rest, 10);
	return number;
}

struct proc_identity proc_files_identity(pid_t pid)
{
	g_autofree char *status = proc_files_read(pid, "status", NULL);
	return (struct proc_identity){ .parent = (pid_t)last_number_of(status, "\nPPid:"),
				       .inner_pid = (pid_t)last_number_of(status, "\nNSpid:"),
				       .filter_count =
					       last_number_of(status, "\nSeccomp_filters:") };
}

pid_t proc_files_find_thread(pid_t pid, pid_t inner_tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	pid_t inner_pid = proc_files_identity(pid).inner_pid;
	if (inner_tid <= 0 || inner_tid == inner_pid)
		return pid;
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		pid_t tid = (pid_t)g_ascii_strtoll(name, NULL, 10);
		if ((inner_pid == pid ? tid : proc_files_identity(tid).inner_pid) == inner_tid)
			return tid;
	}
	return pid;
}

uint64_t proc_files_caught_signals(pid_t pid)
{
	g_autofree char *status = proc_files_read(pid, "status", NULL);
	const char *line = status ? strstr(status, "\nSigCgt:") : NULL;
	return line ? g_ascii_strtoull(line + strlen("\nSigCgt:"), NULL, 16) : 0;
}

ssize_t proc_files_read_some_memory(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	return process_vm_readv((pid_t)tid, &(struct iovec){ bytes, size }, 1,
				&(struct iovec){ GSIZE_TO_POINTER(address), size }, 1, 0);
}

bool proc_files_read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	return proc_files_read_some_memory(tid, address, bytes, size) == (ssize_t)size;
}

int proc_files_open_memory(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
	return open(path, O_RDWR | O_CLOEXEC);
}

bool proc_files_write_memory(pid_t pid, uint64_t address, const void *bytes, size_t size)
{
	int fd = proc_files_open_memory(pid);
	bool is_written = fd >= 0 && pwrite(fd, bytes, size, (off_t)address) == (ssize_t)size;
	if (fd >= 0)
		close(fd);
	return is_written;
}

/* The line is "Uid: REAL EFFECTIVE ...". */
uid_t proc_files_user(pid_t pid)
{
	g_autofree char *status = proc_files_read(pid, "status", NULL);
	char *rest = status ? strstr(status, "\nUid:\t") : NULL;
	rest = rest ? strchr(rest + strlen("\nUid:\t"), '\t') : NULL;
	return rest ? g_ascii_strtoull(rest, NULL, 10) : (uid_t)-1;
}

static int64_t size_in_status(const char *status, const char *key)
{
	const char *line = status ? strstr(status, key) : NULL;
	return line ? g_ascii_strtoll(line + strlen(key), NULL, 10) * 1024 : 0;
}

struct proc_memory proc_files_memory(pid_t pid)
{
	g_autofree char *status = proc_files_read(pid, "status", NULL);
	return (struct proc_memory){
		.resident = size_in_status(status, "\nVmRSS:"),
		.highest_resident = size_in_status(status, "\nVmHWM:"),
		.anonymous =
			size_in_status(status, "\nRssAnon:") + size_in_status(status, "\nVmSwap:"),
		.data = size_in_status(status, "\nVmData:"),
	};
}

int proc_files_open(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* The first line is "cpu" and the times of all CPUs together, of which this is the eighth. */
int64_t proc_files_stolen_time(void)
{
	g_autofree char *text = NULL;
	if (!g_file_get_contents("/proc/stat", &text, NULL, NULL) ||
	    !g_str_has_prefix(text, "cpu "))
		return 0;
	char *rest = text + strlen("cpu ");
	int64_t ticks = 0;
	for (int i = 0; i < STOLEN_TIME_COLUMN; i++)
		ticks = g_ascii_strtoll(rest, &rest, 10);
	return ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

int proc_files_find_descriptor(pid_t pid, const struct stat *file)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *link = g_build_filename(path, name, NULL);
		struct stat status;
		if (!stat(link, &status) && status.st_ino == file->st_ino &&
		    status.st_dev == file->st_dev)
			return (int)g_ascii_strtoll(name, NULL, 10);
	}
	return -1;
}
