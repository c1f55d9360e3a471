#include "link/link.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/askers.h"
#include "os/clock.h"
#include "os/proc_files.h"
#include "recording/census.h"

#define SOCKET_PREFIX "tally-"
/* So that a stranger's flood cannot keep us from all else. */
#define MAX_SKIPPED_MESSAGES 64
/* About a hundred times what it takes to find that a process has logged nothing. */
#define SWEEP_PAUSE_PER_PROCESS (50 * NS_PER_US)
#define MAX_SWEEP_PAUSE (100 * NS_PER_MS)

struct member {
	uint32_t number;
	pid_t pid;
	pid_t inner_pid;
	int pidfd; /* or -1 */
	struct code_list code;
	void *pointer;
	struct link_reply kept_reply; /* empty unless it has yet to ask */
};

static void free_member(void *pointer)
{
	struct member *member = pointer;
	if (member->pidfd >= 0)
		close(member->pidfd);
	code_list_deinit(&member->code);
	g_free(member);
}

static bool open_socket(struct link *link)
{
	uint8_t bytes[sizeof(link->keys) / 4 * 3];
	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return false;
	g_autofree char *random = g_base64_encode(bytes, sizeof(bytes));
	g_autofree char *text = g_strconcat(SOCKET_PREFIX, random, NULL);
	memcpy(&link->keys, text, sizeof(link->keys));
	text[LINK_WORD_SIZE] = '\0';
	return (link->socket = local_socket_open(text)) >= 0;
}

static bool watch(const struct link *link, int fd, void *pointer)
{
	return !epoll_ctl(link->events, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){ .events = EPOLLIN, .data.ptr = pointer });
}

bool link_init(struct link *link, struct recording *recording, struct embedded_file code,
	       GError **error)
{
	*link = (struct link){ .recording = recording,
			       .code = code,
			       .code_fd = -1,
			       .socket = -1,
			       .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
			       .events = epoll_create1(EPOLL_CLOEXEC),
			       .members_by_pid =
				       g_hash_table_new_full(NULL, NULL, NULL, free_member),
			       .members_by_number = g_hash_table_new(NULL, NULL) };
	pools_init(&link->pools);
	/* Under a tiny ulimit -f nobody can join, which is a gap, but the command is still to run.
	 */
	int fd = pools_create_file(sizeof(struct link_mailbox));
	bool has_file = fd >= 0 || errno == EFBIG;
	if (!mailbox_init(&link->mailbox, fd, link->bell) || !has_file ||
	    !watch(link, link->bell, NULL))
		return error_set(error, errno, "cannot share memory with the command: %s",
				 g_strerror(errno));
	mailbox_open(&link->mailbox);
	return (open_socket(link) && watch(link, link->socket, NULL)) ||
	       error_set(error, errno, "cannot open a socket for the command: %s",
			 g_strerror(errno));
}

char *link_describe(const struct link *link)
{
	struct stat status = { 0 };
	fstat(link->mailbox.fd, &status);
	struct link_heritage heritage = {
		.recorder_pid = getpid(),
		.recorders_mailbox_fd = link->mailbox.fd,
		.mailbox_inode = status.st_ino,
		.foreign_filter_count = proc_files_identity(getpid()).filter_count,
	};
	GString *text = g_string_new_len((const char *)&link->keys, sizeof(link->keys));
	for (size_t i = 0; i < sizeof(heritage); i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)&heritage)[i]);
	return g_string_free(text, false);
}

static size_t count_mailboxes(const struct link *link)
{
	return link->pools.mailboxes->len + 1;
}

static struct mailbox *mailbox_at(struct link *link, size_t index)
{
	return index ? link->pools.mailboxes->pdata[index - 1] : &link->mailbox;
}

void link_open_mailboxes(struct link *link)
{
	for (size_t i = 0; i < count_mailboxes(link); i++)
		mailbox_open(mailbox_at(link, i));
}

void link_hang_up(struct link *link)
{
	if (link->socket >= 0)
		close(link->socket);
	link->socket = -1;
	bool has_missed = false;
	for (size_t i = 0; i < count_mailboxes(link); i++) {
		struct mailbox *mailbox = mailbox_at(link, i);
		has_missed |= mailbox->shared->has_missed && !mailbox->is_closed;
		mailbox_close(mailbox);
	}
	if (has_missed)
		recording_warn_of_gap(
			link->recording,
			(struct
			 gap){ .kind = GAP_PARTLY_RECORDED,
			       .subject = "The command",
			       .reason =
				       "the recorder was stopped or held up, and the program went on without it; threads, processes and libraries that came meanwhile may be missing" });
}

void link_deinit(struct link *link)
{
	if (!link->recording)
		return;
	mailbox_deinit(&link->mailbox);
	g_hash_table_unref(link->members_by_number);
	g_hash_table_unref(link->members_by_pid);
	pools_deinit(&link->pools);
	const int fds[] = { link->socket, link->events, link->code_fd, link->bell };
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
}

static bool receive_datagram(struct link *link, struct link_message *message)
{
	for (int i = 0; i < MAX_SKIPPED_MESSAGES; i++) {
		struct link_datagram datagram = { 0 };
		if (local_socket_receive(link->socket, &datagram, sizeof(datagram),
					 &message->sender) < 0)
			return false;
		if (memcmp(datagram.secret, link->keys.request_secret, LINK_WORD_SIZE) != 0)
			continue;
		message->request = datagram.request;
		message->pid = message->sender.credentials.pid;
		*message->text = '\0';
		return message->is_datagram = true;
	}
	return false;
}

static struct member *origin_of(const struct link *link, const struct link_request *request)
{
	return g_hash_table_lookup(link->members_by_number, GUINT_TO_POINTER(request->member));
}

static bool is_forks_join(const struct link_request *request)
{
	return request->type == LINK_JOIN && request->words[0] == LINK_AFTER_FORK;
}

static pid_t find_asker(const struct link *link, struct link_message *message)
{
	const struct link_request *request = &message->request;
	const struct member *origin = origin_of(link, request);
	if (origin && !is_forks_join(request) &&
	    (origin->inner_pid == request->inner_pid || request->inner_pid < 0)) {
		if (request->type == LINK_JOIN)
			message->reply.filter_count = proc_files_identity(origin->pid).filter_count;
		return origin->pid;
	}
	struct asker_search search = { .request = request,
				       .ancestor = origin ? origin->pid : 0,
				       .joined = link->members_by_pid,
				       .is_new = is_forks_join(request) };
	return askers_find(&search, &message->reply.filter_count);
}

/* `fds` end at the first that is missing. */
static void reply_by_datagram(struct link *link, const struct link_message *message,
			      const int fds[LINK_FD_COUNT])
{
	struct link_datagram datagram = { .reply = message->reply };
	datagram.reply.time = clock_now();
	memcpy(datagram.secret, link->keys.reply_secret, LINK_WORD_SIZE);
	size_t count = 0;
	while (count < LINK_FD_COUNT && fds[count] >= 0)
		count++;
	local_socket_send(link->socket, &message->sender, &datagram, sizeof(datagram), fds, count);
}

static void reply_with_text(struct link *link, struct link_message *message, const void *text,
			    size_t size)
{
	message->reply.time = clock_now();
	if (message->is_datagram)
		reply_by_datagram(link, message,
				  (int[]){ link->mailbox.fd,
					   message->reply.place.size ? message->pool->fd : -1,
					   -1 });
	else
		mailbox_answer(message->mailbox, message->claim, &message->reply, text, size);
}

void link_reply(struct link *link, struct link_message *message)
{
	reply_with_text(link, message, "", 0);
}

static void give_descriptors(struct link *link, struct link_message *message)
{
	if (link->code_fd < 0)
		link->code_fd = embedded_file_seal(&link->code);
	const struct pool *pool = pools_add(&link->pools);
	int pool_fd = pool ? pool_open_for_keeping(pool) : -1;
	message->reply.pool = pool ? pool->number : 0;
	reply_by_datagram(link, message, (int[]){ link->mailbox.fd, pool_fd, link->code_fd });
	if (pool_fd >= 0)
		close(pool_fd);
}

struct memory_listing {
	uint64_t start;
	size_t count;
	struct link_range ranges[LINK_MAX_TEXT / sizeof(struct link_range)];
};

static void list_unless_ours(void *context, const struct proc_mapping *mapping)
{
	struct memory_listing *listing = context;
	bool is_ours =
		mapping->is_kept_from_dumps &&
		(mapping->is_sparse || g_str_equal(mapping->path, "/memfd:" POOLS_FILE_NAME));
	if (!is_ours && mapping->start >= listing->start &&
	    !g_str_has_prefix(mapping->path, "[v") &&
	    listing->count < G_N_ELEMENTS(listing->ranges))
		listing->ranges[listing->count++] =
			(struct link_range){ mapping->start, mapping->end };
}

static void list_programs_memory(struct link *link, struct link_message *message)
{
	struct memory_listing listing = { .start = message->request.words[0] };
	proc_maps_visit(message->pid, PROC_MAPS_USE, list_unless_ours, &listing);
	message->reply.words[0] = listing.count;
	reply_with_text(link, message, listing.ranges, listing.count * sizeof(*listing.ranges));
}

static bool take_from_any_mailbox(struct link *link, struct link_message *message)
{
	for (size_t i = 0; i < count_mailboxes(link); i++) {
		message->mailbox = mailbox_at(link, link->next_mailbox++ % count_mailboxes(link));
		if (mailbox_take(message->mailbox, &message->claim, &message->request,
				 message->text))
			return true;
	}
	return false;
}

static bool receive_from_mailbox(struct link *link, struct link_message *message)
{
	eventfd_t rings;
	return take_from_any_mailbox(link, message) ||
	       (!eventfd_read(link->bell, &rings) && take_from_any_mailbox(link, message));
}

static bool give_kept_reply(struct link *link, struct link_message *message)
{
	struct member *origin = origin_of(link, &message->request);
	if (!origin || !origin->kept_reply.member || message->request.type != LINK_JOIN ||
	    (origin->inner_pid != message->request.inner_pid && message->request.inner_pid >= 0))
		return false;
	message->reply = origin->kept_reply;
	message->reply.filter_count = proc_files_identity(origin->pid).filter_count;
	origin->kept_reply.member = 0;
	link_reply(link, message);
	return true;
}

static void take_window(struct link *link, struct link_message *message)
{
	struct code_list *code = link_find_code(link, message->pid);
	const uint64_t *words = message->request.words;
	if (code)
		code_list_take_window(code, words[0], words[1], words[2]);
	link_reply(link, message);
}

bool link_receive(struct link *link, struct link_message *message)
{
	for (int i = 0; i < MAX_SKIPPED_MESSAGES; i++) {
		message->reply = (struct link_reply){ 0 };
		message->is_datagram = false;
		/* Datagrams come first: each is a new process's, so they cannot starve the rest. */
		if (!receive_datagram(link, message)) {
			if (!receive_from_mailbox(link, message))
				return false;
			if (give_kept_reply(link, message))
				continue;
			message->pid = find_asker(link, message);
		}
		message->pool = pools_find(&link->pools, message->request.pool);
		if (!message->pid)
			link_reply(link, message);
		else if (message->request.type == LINK_DESCRIPTORS && message->is_datagram)
			give_descriptors(link, message);
		else if (message->request.type == LINK_PROGRAMS_MEMORY)
			list_programs_memory(link, message);
		else if (message->request.type == LINK_WINDOW)
			take_window(link, message);
		else
			return true;
	}
	return false;
}

bool link_provide(struct link *link, struct link_message *message, size_t size,
		  struct pool_part *part)
{
	bool joins = message->request.type == LINK_JOIN;
	errno = ESRCH;
	if (joins && !message->request.pool)
		message->pool = pools_add(&link->pools);
	if (!message->pool ||
	    !pool_take(message->pool, message->request.anchor_offset, size, joins, part))
		return false;
	message->reply.place = part->place;
	message->reply.pool = message->pool->number;
	message->reply.recorders_pool_fd = message->pool->fd;
	return true;
}

void link_watch_process(struct link *link, struct link_message *message, void *pointer)
{
	const struct member *origin = origin_of(link, &message->request);
	struct member *member = g_new(struct member, 1);
	*member = (struct member){ .number = message->reply.member = ++link->last_member,
				   .pid = message->pid,
				   .inner_pid = message->request.inner_pid,
				   .pidfd = (int)syscall(SYS_pidfd_open, message->pid, 0),
				   .pointer = pointer };
	code_list_init(&member->code, link->recording, member->pid,
		       origin && is_forks_join(&message->request) ? &origin->code : NULL);
	watch(link, member->pidfd, pointer);
	link_forget_process(link, member->pid);
	g_hash_table_insert(link->members_by_pid, GINT_TO_POINTER(member->pid), member);
	g_hash_table_insert(link->members_by_number, GUINT_TO_POINTER(member->number), member);
}

static struct member *member_with(const struct link *link, pid_t pid)
{
	return g_hash_table_lookup(link->members_by_pid, GINT_TO_POINTER(pid));
}

bool link_adopt(struct link *link, pid_t pid, int mailbox_fd, int pool_fd,
		struct link_message *message)
{
	int cause = errno;
	struct mailbox *mailbox = g_new(struct mailbox, 1);
	bool has_mailbox = mailbox_init(mailbox, mailbox_fd, link->bell);
	if (!has_mailbox || pool_fd < 0) {
		cause = pool_fd < 0 ? cause : errno;
		mailbox_deinit(mailbox);
		g_free(mailbox);
		if (pool_fd >= 0)
			close(pool_fd);
		errno = cause;
		return false;
	}
	struct pool *pool = pools_adopt(&link->pools, pool_fd, mailbox);
	*message =
		(struct link_message){ .pid = pid,
				       .request = { .type = LINK_JOIN,
						    .inner_pid = proc_files_identity(pid).inner_pid,
						    .pool = pool->number },
				       .pool = pool };
	return true;
}

void link_keep_reply(struct link *link, const struct link_message *message)
{
	member_with(link, message->pid)->kept_reply = message->reply;
}

bool link_awaits_join(const struct link *link, pid_t pid)
{
	const struct member *member = member_with(link, pid);
	return member && member->kept_reply.member;
}

void link_forget_process(struct link *link, pid_t pid)
{
	const struct member *member = member_with(link, pid);
	if (!member)
		return;
	g_hash_table_remove(link->members_by_number, GUINT_TO_POINTER(member->number));
	g_hash_table_remove(link->members_by_pid, GINT_TO_POINTER(pid));
}

void link_kill_process(const struct link *link, pid_t pid)
{
	const struct member *member = member_with(link, pid);
	if (member)
		syscall(SYS_pidfd_send_signal, member->pidfd, SIGKILL, NULL, 0);
}

void *link_find_process(const struct link *link, pid_t pid)
{
	const struct member *member = member_with(link, pid);
	return member ? member->pointer : NULL;
}

struct code_list *link_find_code(const struct link *link, pid_t pid)
{
	struct member *member = member_with(link, pid);
	return member ? &member->code : NULL;
}

bool link_is_sweep_due(struct link *link)
{
	int64_t now = clock_now();
	if (now < link->sweep_due)
		return false;
	int64_t count = g_hash_table_size(link->members_by_pid);
	link->sweep_due = now + MIN(count * SWEEP_PAUSE_PER_PROCESS, MAX_SWEEP_PAUSE);
	return true;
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
