#include "injected/translator/kept_socket.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "injected/shared/lock.h"
#include "injected/translator/recorder.h"

#define PREFERRED_NUMBER 1000

static struct {
	long owner; /* a child that inherits the socket would take its parent's replies */
	int fd;
	ino_t inode; /* the program may close the descriptor, and use its number again */
	uint32_t lock;
} kept;

static ino_t inode_of_socket(int fd)
{
	struct stat status = { 0 };
	system_call(fstat, fd, &status);
	return S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* Away from the low numbers, which the program would have got next. */
static int copy_to_high_number(int fd)
{
	int copy = -1;
	for (int lowest = PREFERRED_NUMBER; copy < 0 && lowest; lowest /= 2)
		copy = (int)system_call(fcntl, fd, F_DUPFD_CLOEXEC, lowest);
	return copy;
}

static bool keep(int fd)
{
	long nobody = 0;
	if (!__atomic_compare_exchange_n(&kept.owner, &nobody, system_call(getpid, 0), false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		return false;
	lock_take(&kept.lock);
	kept.fd = fd;
	kept.inode = inode_of_socket(fd);
	lock_release(&kept.lock);
	return true;
}

long kept_socket_restrict_self(const long arguments[6])
{
	int low = ask_connect(&recorder.keys);
	int fd = copy_to_high_number(low);
	system_call(close, low);
	long result = system_call(landlock_restrict_self, arguments[0], arguments[1]);
	if (fd >= 0 && (ask_can_reach_recorder(&recorder.keys) || !keep(fd)))
		system_call(close, fd);
	return result;
}

bool kept_socket_ask(const struct question *question, void *reply, size_t size, int *fd)
{
	if (__atomic_load_n(&kept.owner, __ATOMIC_SEQ_CST) != system_call(getpid, 0))
		return false;
	lock_take(&kept.lock);
	bool is_answered = kept.inode && inode_of_socket(kept.fd) == kept.inode &&
			   ask_over(kept.fd, &recorder.keys, question, reply, size, fd);
	lock_release(&kept.lock);
	return is_answered;
}
