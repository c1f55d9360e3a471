#include "agent/channel.h"

#include <poll.h>
#include <string.h>
#include <sys/un.h>

#include "agent/process.h"

#define POLL_INTERVAL_MS 100
/* A recorder that is stopped must not hold the program up, except where the program asked for it.
 */
#define PATIENCE_SECONDS 10

extern void *__libc_stack_end __attribute__((weak));

/* A copy, since programs change their environment and even write over it. */
static struct {
	char name[sizeof(AGENT_VARIABLE)];
	char socket[AGENT_WORD_SIZE];
	char request_secret[AGENT_WORD_SIZE];
	char reply_secret[AGENT_WORD_SIZE];
	char end;
} variable;

/* The C library sets environ only after a program's earliest code has run. */
static char **first_environment(void)
{
	if (environ || !&__libc_stack_end)
		return environ;
	char **arguments = (char **)__libc_stack_end + 1;
	return arguments + (size_t)arguments[-1] + 1;
}

const char *channel_variable(void)
{
	const char *value =
		*variable.name ? NULL : process_find_variable(first_environment(), AGENT_VARIABLE);
	if (value && strlen(value) == sizeof(variable) - sizeof(variable.name) - 1)
		memcpy(&variable, value - sizeof(variable.name), sizeof(variable));
	return *variable.name ? (const char *)&variable : NULL;
}

static bool connect_to_recorder(int fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	memcpy(address.sun_path + 1, variable.socket, AGENT_WORD_SIZE);
	return !system_call(connect, fd, &address,
			    offsetof(struct sockaddr_un, sun_path) + 1 + AGENT_WORD_SIZE);
}

/* Connecting again fails once the recorder has gone. */
static bool wait_for_answer(int fd, int64_t deadline)
{
	struct pollfd watched = { fd, .events = POLLIN };
	while (system_call(poll, &watched, 1, POLL_INTERVAL_MS) <= 0) {
		if (!connect_to_recorder(fd) || system_now() > deadline)
			return false;
	}
	return true;
}

static bool send_question(int fd, const struct question *question, int64_t deadline)
{
	struct agent_request request = { .type = question->type,
					 .words = { question->words[0], question->words[1] } };
	memcpy(request.secret, variable.request_secret, AGENT_WORD_SIZE);
	struct iovec parts[] = {
		{ &request, sizeof(request) },
		{ (void *)question->text,
		  question->text ? strnlen(question->text, AGENT_MAX_TEXT) : 0 },
	};
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = LENGTH_OF(parts) };
	/* Blocked senders take turns when the queue is full. Polling ones would all wake at once.
	 */
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	long result = system_call(sendmsg, fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
	while ((result == -EAGAIN || result == -EINTR) && system_now() < deadline) {
		system_call(setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
		result = system_call(sendmsg, fd, &message, MSG_NOSIGNAL);
	}
	return result > 0;
}

static bool receive_answer(int fd, struct answer *answer)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct iovec part = { &answer->reply, sizeof(answer->reply) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	bool is_genuine = system_call(recvmsg, fd, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) ==
				  sizeof(answer->reply) &&
			  !memcmp(answer->reply.secret, variable.reply_secret, AGENT_WORD_SIZE);
	answer->fd = -1;
	if (((struct cmsghdr *)control)->cmsg_type == SCM_RIGHTS)
		memcpy(&answer->fd, CMSG_DATA((struct cmsghdr *)control), sizeof(int));
	if (!is_genuine && answer->fd >= 0)
		system_call(close, answer->fd);
	return is_genuine;
}

bool channel_ask(const struct question *question, struct answer *answer)
{
	if (process.recorder_is_gone || !channel_variable())
		return false;
	int fd = (int)system_call(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
	if (fd < 0)
		return false;
	bool may_take_long =
		question->type == REQUEST_DUMP ||
		(question->type == REQUEST_EXIT && process.settings.features & AGENT_LEAKS);
	int64_t deadline =
		may_take_long ? INT64_MAX : system_now() + PATIENCE_SECONDS * INT64_C(1000000000);
	/* Binding to nothing gives the socket a name to reply to. */
	const struct sockaddr_un any = { .sun_family = AF_UNIX };
	struct answer unwanted = { 0 };
	bool is_answered = !system_call(bind, fd, &any, sizeof(any.sun_family)) &&
			   connect_to_recorder(fd) && send_question(fd, question, deadline) &&
			   wait_for_answer(fd, deadline) && receive_answer(fd, answer ?: &unwanted);
	system_call(close, fd);
	if (!is_answered && system_now() > deadline)
		process.recorder_is_gone = true;
	return is_answered;
}
