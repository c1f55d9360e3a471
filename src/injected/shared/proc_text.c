#include "injected/shared/proc_text.h"

#include <fcntl.h>

#include "injected/shared/system.h"

static char *add_text(char *end, const char *text)
{
	while (*text)
		*end++ = *text++;
	return end;
}

static char *add_number(char *end, int number)
{
	if (number >= 10)
		end = add_number(end, number / 10);
	*end = (char)('0' + number % 10);
	return end + 1;
}

char *proc_text_path(char path[PROC_TEXT_PATH_SIZE], int pid, const char *name, int number)
{
	char *end = add_text(path, "/proc/");
	end = add_text(add_text(pid > 0 ? add_number(end, pid) : add_text(end, "self"), "/"), name);
	*(number < 0 ? end : add_number(end, number)) = '\0';
	return path;
}

uint64_t proc_text_status(int pid, const char *label)
{
	char piece[512];
	long fd = system_call(openat, AT_FDCWD, proc_text_path(piece, pid, "status", -1),
			      O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	const char *wanted = label; /* the rest of it, or NULL in a line of another kind */
	uint64_t word = 0;
	unsigned length = 0;
	bool is_done = false;
	for (long count; !is_done && (count = system_call(read, fd, piece, sizeof(piece))) > 0;) {
		for (long i = 0; i < count && !is_done; i++) {
			if (wanted && !*wanted) {
				is_done = piece[i] == '\n' || length == sizeof(word);
				if (!is_done && piece[i] > ' ')
					word |= (uint64_t)piece[i] << 8 * length++;
			} else if (piece[i] == '\n') {
				wanted = label;
			} else {
				wanted = wanted && *wanted == piece[i] ? wanted + 1 : NULL;
			}
		}
	}
	system_call(close, fd);
	return word;
}

int64_t proc_text_number(uint64_t word)
{
	int64_t number = 0;
	for (; (char)word >= '0' && (char)word <= '9'; word >>= 8)
		number = number * 10 + ((char)word - '0');
	return number;
}
