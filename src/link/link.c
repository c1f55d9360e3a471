#include "link/link.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "os/proc_maps.h"
#include "recording/census.h"

#define SOCKET_PREFIX "tally-"
/* So that a stranger's flood cannot keep us from all else. */
#define MAX_SKIPPED_MESSAGES 64
/* About a hundred times what it takes to find that a process has logged nothing. */
#define SWEEP_PAUSE_PER_PROCESS (50 * NS_PER_US)
#define MAX_SWEEP_PAUSE (100 * NS_PER_MS)

bool link_init(struct link *link, GError **error)
{
	*link = (struct link){ .socket = -1,
			       .events = epoll_create1(EPOLL_CLOEXEC),
			       .watched = g_hash_table_new(NULL, NULL) };
	uint8_t bytes[sizeof(link->keys) / 4 * 3];
	if (getrandom(bytes, sizeof(bytes), 0) == sizeof(bytes)) {
		g_autofree char *random = g_base64_encode(bytes, sizeof(bytes));
		g_autofree char *text = g_strconcat(SOCKET_PREFIX, random, NULL);
		memcpy(&link->keys, text, sizeof(link->keys));
		text[LINK_WORD_SIZE] = '\0';
		link->socket = local_socket_open(text);
	}
	return (link->socket >= 0 && !epoll_ctl(link->events, EPOLL_CTL_ADD, link->socket,
						&(struct epoll_event){ .events = EPOLLIN })) ||
	       error_set(error, errno, "cannot open a socket for the command: %s",
			 g_strerror(errno));
}

void link_hang_up(struct link *link)
{
	if (link->socket >= 0)
		close(link->socket);
	link->socket = -1;
}

void link_deinit(struct link *link)
{
	link_hang_up(link);
	close(link->events);
	g_clear_pointer(&link->watched, g_hash_table_unref);
}

bool link_receive(struct link *link, struct link_message *message)
{
	for (int i = 0; i < MAX_SKIPPED_MESSAGES; i++) {
		memset(message, 0, sizeof(*message));
		void *body = (char *)message + offsetof(struct link_message, request);
		if (local_socket_receive(link->socket, body,
					 sizeof(message->request) + LINK_MAX_TEXT,
					 &message->sender) < 0)
			return false;
		if (!memcmp(message->request.secret, link->keys.request_secret, LINK_WORD_SIZE))
			return true;
	}
	return false;
}

void link_reply(struct link *link, const struct link_message *message, void *reply, size_t size,
		int fd)
{
	memcpy(reply, link->keys.reply_secret, LINK_WORD_SIZE);
	local_socket_send(link->socket, &message->sender, reply, size, fd);
	if (fd >= 0)
		close(fd);
}

int link_watch_process(struct link *link, pid_t pid, void *pointer)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	epoll_ctl(link->events, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ EPOLLIN, .data.ptr = pointer });
	g_hash_table_insert(link->watched, GINT_TO_POINTER(pid), pointer);
	return fd;
}

void *link_find_process(const struct link *link, pid_t pid)
{
	return g_hash_table_lookup(link->watched, GINT_TO_POINTER(pid));
}

void link_forget_process(struct link *link, pid_t pid)
{
	g_hash_table_remove(link->watched, GINT_TO_POINTER(pid));
}

bool link_is_sweep_due(struct link *link)
{
	int64_t now = clock_now();
	if (now < link->sweep_due)
		return false;
	int64_t count = g_hash_table_size(link->watched);
	link->sweep_due = now + MIN(count * SWEEP_PAUSE_PER_PROCESS, MAX_SWEEP_PAUSE);
	return true;
}

static int close_after_failure(int fd)
{
	int cause = errno;
	close(fd);
	errno = cause;
	return -1;
}

int link_create_file(size_t size)
{
	int fd = memfd_create("tally", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || (!ftruncate(fd, (off_t)size) &&
		       !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)))
		return fd;
	return close_after_failure(fd);
}

void *link_create_memory(size_t size, int *fd)
{
	*fd = link_create_file(size);
	if (*fd < 0)
		return NULL;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, *fd, 0);
	if (memory != MAP_FAILED)
		return memory;
	*fd = close_after_failure(*fd);
	return NULL;
}

uint32_t link_enter_process(struct recording *recording, pid_t pid, uint32_t parent)
{
	g_autofree char *name = proc_files_name(pid);
	tasks_exec(recording->tasks, pid, name, clock_now());
	struct live_process *live = tasks_find(recording->tasks, pid)->process;
	tasks_read_command(recording->tasks, live);
	((struct process *)profile_change(recording->profile, PROFILE_PROCESSES, live->row))
		->parent = parent;
	if (recording->census)
		census_enroll(recording->census, pid, live->row);
	return live->row;
}

struct module *link_hold_module(struct recording *recording, pid_t pid,
				const struct link_mapping *mapping, const char *path,
				bool is_program)
{
	g_autofree char *tidy = g_strdup(path);
	proc_maps_tidy_path(tidy);
	struct map_event event = { pid,
				   mapping->start,
				   mapping->end,
				   mapping->offset,
				   makedev(mapping->device_major, mapping->device_minor),
				   mapping->inode,
				   .path = tidy };
	if (is_program)
		tasks_map(recording->tasks, &event); /* which completes the process's name */
	modules_hold_root(recording->modules, event.pid);
	struct module *module = modules_get(recording->modules, &event);
	module->mapping_count++;
	return module;
}
