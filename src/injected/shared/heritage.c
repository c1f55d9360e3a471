#include "injected/shared/heritage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "injected/shared/system.h"

/* The kernel's limit for one variable, less room for what the translator adds. */
#define MAX_VARIABLE_SIZE ((128 << 10) - 2 * LINK_MAX_TEXT)
/* Below the 1,024 that select() and the usual limit allow. */
#define PREFERRED_FD 1000

struct heritage heritage;

static int digit_of(char c)
{
	return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static bool take_bytes(const char **text, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++, *text += 2) {
		if (digit_of((*text)[0]) < 0 || digit_of((*text)[1]) < 0)
			return false;
		((uint8_t *)bytes)[i] = digit_of((*text)[0]) << 4 | digit_of((*text)[1]);
	}
	return true;
}

static char *add_bytes(char *end, const void *bytes, size_t size)
{
	for (const uint8_t *byte = bytes; size--; byte++) {
		*end++ = "0123456789abcdef"[*byte >> 4];
		*end++ = "0123456789abcdef"[*byte & 15];
	}
	return end;
}

const char *heritage_read(const char *value)
{
	if (strnlen(value, sizeof(heritage.keys)) < sizeof(heritage.keys))
		return NULL;
	memcpy(&heritage.keys, value, sizeof(heritage.keys));
	value += sizeof(heritage.keys);
	if (!take_bytes(&value, &heritage.link, sizeof(heritage.link)))
		return NULL;
	struct sock_filter *instructions = filters.instructions;
	while (filters.length < FILTERS_MAX_INSTRUCTIONS &&
	       take_bytes(&value, &instructions[filters.length], sizeof(*instructions)))
		filters.length++;
	for (uint64_t at = 0; at < filters.length; at += 1 + (uint64_t)instructions[at].k)
		filters.count++;
	filters.are_in_force = filters.count;
	return value;
}

const char *heritage_variable(const char *prefix)
{
	static char variable[MAX_VARIABLE_SIZE];
	size_t filter_bytes = filters.length * sizeof(*filters.instructions);
	if (strlen(prefix) + 2 * (sizeof(heritage) + filter_bytes) >= sizeof(variable))
		return NULL;
	char *end = variable;
	while (*prefix)
		*end++ = *prefix++;
	memcpy(end, &heritage.keys, sizeof(heritage.keys));
	/* Without descriptors it stays as it came, so that the environment need not be copied. */
	struct link_heritage link = heritage.link;
	if (!heritage_keeps_fds())
		link.member = link.kept_pool = 0;
	end = add_bytes(end + sizeof(heritage.keys), &link, sizeof(link));
	*add_bytes(end, filters.instructions, filter_bytes) = '\0';
	return variable;
}

/* A filter may allow only the call that the C library uses. */
static long look_at(int fd, struct stat *status)
{
	long result = system_call(newfstatat, fd, "", status, AT_EMPTY_PATH);
	return result == -EPERM ? system_call(fstat, fd, status) : result;
}

int heritage_kept_fd(enum link_descriptor which)
{
	int fd = heritage.link.kept_fds[which];
	uint64_t inode = heritage.link.kept_inodes[which];
	struct stat status = { 0 };
	return inode && !look_at(fd, &status) && status.st_ino == inode && !status.st_nlink ? fd
											    : -1;
}

bool heritage_is_kept_fd(int fd)
{
	for (int i = 0; i < LINK_FD_COUNT; i++) {
		if (heritage.link.kept_fds[i] == fd && heritage_kept_fd(i) >= 0)
			return true;
	}
	return false;
}

int heritage_next_kept_fd(unsigned first)
{
	int lowest = -1;
	for (int i = 0; heritage_keeps_fds() && i < LINK_FD_COUNT; i++) {
		unsigned fd = heritage.link.kept_fds[i];
		if (fd >= first && fd < (unsigned)lowest)
			lowest = (int)fd;
	}
	return lowest;
}

/* The copy stays open across exec. */
static void keep_copy(enum link_descriptor which, int fd)
{
	int copy = -1;
	for (int lowest = PREFERRED_FD; copy < 0 && lowest; lowest /= 2)
		copy = (int)system_call(fcntl, fd, F_DUPFD, lowest);
	struct stat status = { 0 };
	look_at(copy, &status);
	heritage.link.kept_fds[which] = copy;
	heritage.link.kept_inodes[which] = status.st_ino;
}

void heritage_keep_fds(const int fds[LINK_FD_COUNT])
{
	for (int i = 0; i < LINK_FD_COUNT; i++) {
		keep_copy(i, fds[i]);
		system_call(close, fds[i]);
	}
}

void heritage_close_fds(void)
{
	for (int i = 0; i < LINK_FD_COUNT; i++) {
		int fd = heritage_kept_fd(i);
		if (fd >= 0)
			system_call(close, fd);
		heritage.link.kept_fds[i] = 0;
		heritage.link.kept_inodes[i] = 0;
	}
}

void heritage_vacate_fd(int fd)
{
	for (int i = 0; heritage_keeps_fds() && i < LINK_FD_COUNT; i++) {
		if (heritage.link.kept_fds[i] == fd && heritage_kept_fd(i) >= 0)
			keep_copy(i, fd);
	}
}

void heritage_pass_fds_on(void)
{
	for (int i = 0; heritage_keeps_fds() && i < LINK_FD_COUNT; i++)
		system_call(fcntl, heritage_kept_fd(i), F_SETFD, 0);
}
