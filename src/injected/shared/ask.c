#include "injected/shared/ask.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "injected/shared/system_x86_64.h"

#define POLL_INTERVAL_MS 100
#define PATIENCE_SECONDS 10

static bool recorder_is_deaf;

static bool connect_to_recorder(const struct link_keys *keys, int fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	memcpy(address.sun_path + 1, keys->socket, LINK_WORD_SIZE);
	return !system_call(connect, fd, &address,
			    offsetof(struct sockaddr_un, sun_path) + 1 + LINK_WORD_SIZE);
}

bool ask_can_reach_recorder(const struct link_keys *keys)
{
	int own = (int)system_call(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
	bool is_reached = connect_to_recorder(keys, own);
	system_call(close, own);
	return is_reached;
}

/* Connecting again fails once the recorder has gone. */
static bool wait_for_answer(const struct link_keys *keys, int fd, int64_t deadline)
{
	struct pollfd watched = { fd, .events = POLLIN };
	while (system_call(poll, &watched, 1, POLL_INTERVAL_MS) <= 0) {
		if (!connect_to_recorder(keys, fd) || system_now() > deadline)
			return false;
	}
	return true;
}

static bool send_question(const struct link_keys *keys, int fd, const struct question *question,
			  int64_t deadline)
{
	struct link_request request = { .type = question->type,
					.words = { question->words[0], question->words[1],
						   question->words[2] } };
	memcpy(request.secret, keys->request_secret, LINK_WORD_SIZE);
	struct iovec parts[] = {
		{ &request, sizeof(request) },
		{ (void *)question->text,
		  question->text ? strnlen(question->text, LINK_MAX_TEXT) : 0 },
	};
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = LENGTH_OF(parts) };
	/* When the queue is full, blocked senders take turns. Polling ones would all wake at once.
	 */
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	long result = system_call(sendmsg, fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
	while ((result == -EAGAIN || result == -EINTR) && system_now() < deadline) {
		system_call(setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
		result = system_call(sendmsg, fd, &message, MSG_NOSIGNAL);
	}
	return result > 0;
}

static bool receive_answer(const struct link_keys *keys, int fd, struct iovec reply, int *passed)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr message = { .msg_iov = &reply,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	bool is_genuine = system_call(recvmsg, fd, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) ==
				  (long)reply.iov_len &&
			  !memcmp(reply.iov_base, keys->reply_secret, LINK_WORD_SIZE);
	*passed = -1;
	if (((struct cmsghdr *)control)->cmsg_type == SCM_RIGHTS)
		memcpy(passed, CMSG_DATA((struct cmsghdr *)control), sizeof(int));
	if (!is_genuine && *passed >= 0)
		system_call(close, *passed);
	return is_genuine;
}

int ask_connect(const struct link_keys *keys)
{
	int own = (int)system_call(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
	if (own < 0)
		return -1;
	/* Binding to nothing gives the socket a name to reply to. */
	const struct sockaddr_un any = { .sun_family = AF_UNIX };
	if (!system_call(bind, own, &any, sizeof(any.sun_family)) && connect_to_recorder(keys, own))
		return own;
	system_call(close, own);
	return -1;
}

bool ask_over(int own, const struct link_keys *keys, const struct question *question, void *reply,
	      size_t size, int *fd)
{
	int64_t deadline = question->may_take_long
				   ? INT64_MAX
				   : system_now() + PATIENCE_SECONDS * INT64_C(1000000000);
	bool is_answered = send_question(keys, own, question, deadline) &&
			   wait_for_answer(keys, own, deadline) &&
			   receive_answer(keys, own, (struct iovec){ reply, size }, fd);
	if (!is_answered && system_now() > deadline)
		recorder_is_deaf = true;
	return is_answered;
}

bool ask_recorder(const struct link_keys *keys, const struct question *question, void *reply,
		  size_t size, int *fd)
{
	*fd = -1;
	int own = recorder_is_deaf ? -1 : ask_connect(keys);
	if (own < 0)
		return false;
	bool is_answered = ask_over(own, keys, question, reply, size, fd);
	system_call(close, own);
	return is_answered;
}
