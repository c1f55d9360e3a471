#include "injected/shared/datagram.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "injected/shared/clock.h"
#include "injected/shared/heritage.h"
#include "injected/shared/proc_text.h"
#include "injected/shared/system.h"

#define SOCKET_TYPE (SOCK_DGRAM | SOCK_CLOEXEC)
#define RECEIVE_FLAGS (MSG_CMSG_CLOEXEC | MSG_DONTWAIT)
#define LOOK_INTERVAL_SECONDS 1
#define PATIENCE_NS INT64_C(10000000000)

/* A filter is likeliest to allow the call that the C library's poll() makes. */
#ifdef SYS_poll
#define POLL_ONE(caller, watched) caller(poll, watched, 1, LOOK_INTERVAL_SECONDS * 1000)
#else
#define POLL_ONE(caller, watched) \
	caller(ppoll, watched, 1, &(struct timespec){ .tv_sec = LOOK_INTERVAL_SECONDS })
#endif

bool datagram_is_allowed(void)
{
	return system_may_call(socket, AF_UNIX, SOCKET_TYPE) && system_may_call(bind, 0) &&
	       system_may_call(connect, 0) && system_may_call(sendto, 0) &&
	       POLL_ONE(system_may_call, 0) && system_may_call(recvmsg, 0, 0, RECEIVE_FLAGS);
}

static bool connect_to_recorder(int fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	memcpy(address.sun_path + 1, heritage.keys.socket, LINK_WORD_SIZE);
	return !system_call(connect, fd, &address,
			    offsetof(struct sockaddr_un, sun_path) + 1 + LINK_WORD_SIZE);
}

/* In another namespace the pid may be a stranger's, which only makes us more or less patient. */
static bool recorder_seems_to_run(void)
{
	char state = (char)proc_text_status(heritage.link.recorder_pid, "State:");
	return state != 'T' && state != 't' && state != 'Z';
}

static bool wait_for(int fd, short event, int64_t deadline)
{
	while (clock_own() < deadline) {
		struct pollfd watched = { .fd = fd, .events = event };
		long result = POLL_ONE(system_call, &watched);
		if (result > 0)
			return true;
		if (result != -EINTR &&
		    (result || !connect_to_recorder(fd) || !recorder_seems_to_run()))
			break;
	}
	return false;
}

static bool send_request(int fd, const struct link_datagram *datagram, int64_t deadline)
{
	for (;;) {
		long result = system_call(sendto, fd, datagram, sizeof(*datagram),
					  MSG_NOSIGNAL | MSG_DONTWAIT);
		if (result != -EAGAIN || !wait_for(fd, POLLOUT, deadline))
			return result > 0;
	}
}

static bool receive_reply(int fd, struct link_datagram *datagram, int fds[LINK_FD_COUNT])
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(LINK_FD_COUNT * sizeof(int))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ datagram, sizeof(*datagram) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = CMSG_LEN(LINK_FD_COUNT * sizeof(int)) };
	bool is_genuine = system_call(recvmsg, fd, &message, RECEIVE_FLAGS) == sizeof(*datagram) &&
			  !memcmp(datagram->secret, heritage.keys.reply_secret, LINK_WORD_SIZE);
	const struct cmsghdr *part = (const struct cmsghdr *)control;
	for (size_t i = 0;
	     part->cmsg_type == SCM_RIGHTS && CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len;
	     i++) {
		int passed;
		memcpy(&passed, CMSG_DATA(part) + i * sizeof(int), sizeof(int));
		if (is_genuine)
			fds[i] = passed;
		else
			system_call(close, passed);
	}
	return is_genuine;
}

bool datagram_ask(const struct link_request *request, struct link_reply *reply,
		  int fds[LINK_FD_COUNT])
{
	for (size_t i = 0; i < LINK_FD_COUNT; i++)
		fds[i] = -1;
	int own = (int)system_call(socket, AF_UNIX, SOCKET_TYPE);
	if (own < 0)
		return false;
	struct link_datagram datagram = { .request = *request };
	memcpy(datagram.secret, heritage.keys.request_secret, LINK_WORD_SIZE);
	int64_t deadline = clock_own() + PATIENCE_NS;
	/* Binding to nothing gives the socket a name to reply to. */
	const sa_family_t any = AF_UNIX;
	bool is_answered = !system_call(bind, own, &any, sizeof(any)) && connect_to_recorder(own) &&
			   send_request(own, &datagram, deadline) &&
			   wait_for(own, POLLIN, deadline) && receive_reply(own, &datagram, fds);
	system_call(close, own);
	*reply = datagram.reply;
	return is_answered;
}
