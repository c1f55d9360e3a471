#include "injected/shared/maps.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "injected/shared/system_x86_64.h"

/* Reads a number and the character after it. */
static uint64_t take_number(const char **text, unsigned base)
{
	uint64_t number = 0;
	for (;;) {
		char c = **text;
		*text += c != '\0';
		unsigned digit = c >= 'a' ? c - 'a' + 10U : c - '0' + 0U;
		if (digit >= base || c == ':')
			return number;
		number = number * base + digit;
	}
}

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static void take_line(const char *line, maps_visitor *visit, void *context)
{
	struct link_mapping mapping = { .start = take_number(&line, 16) };
	mapping.end = take_number(&line, 16);
	const char *permissions = line;
	if (strlen(line) < sizeof("r-xp") || permissions[2] != 'x')
		return;
	line += sizeof("r-xp");
	mapping.offset = take_number(&line, 16);
	mapping.device_major = take_number(&line, 16);
	mapping.device_minor = take_number(&line, 16);
	mapping.inode = take_number(&line, 10);
	while (*line == ' ')
		line++;
	visit(context, &mapping, permissions, line);
}

bool maps_visit_code(char buffer[MAPS_BUFFER_SIZE], maps_visitor *visit, void *context)
{
	long fd = system_call(open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	size_t held = 0;
	for (long count;
	     (count = system_call(read, fd, buffer + held, MAPS_BUFFER_SIZE - held)) > 0;) {
		char *line = buffer;
		held += count;
		for (char *end; (end = memchr(line, '\n', held)); line = end + 1) {
			*end = '\0';
			take_line(line, visit, context);
			held -= end + 1 - line;
		}
		memmove(buffer, line, held);
	}
	system_call(close, fd);
	return true;
}

uint64_t maps_identify_file(const struct link_mapping *mapping, const char *path)
{
	struct stat status = { 0 };
	system_call(stat, path, &status);
	const uint64_t facts[] = { mapping->device_major, mapping->device_minor,
				   mapping->inode,	  status.st_size,
				   status.st_mtim.tv_sec, status.st_mtim.tv_nsec };
	uint64_t key = 0;
	for (size_t i = 0; i < LENGTH_OF(facts); i++) {
		key = (key ^ facts[i]) * UINT64_C(0xff51afd7ed558ccd);
		key ^= key >> 32;
	}
	return key | UINT64_C(1) << 63;
}
