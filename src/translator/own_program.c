#include "translator/own_program.h"

#include "translator/memory.h"
#include "translator/text.h"

static char program_path[LINK_MAX_TEXT + 1];

void own_program_start(int fd)
{
	struct text link;
	text_add_number(text_start(&link, "/proc/self/fd/"), fd, 10);
	system_call(readlink, link.bytes, program_path, LINK_MAX_TEXT);
}

const char *own_program_path(void)
{
	return program_path;
}

bool own_program_is_link(uint64_t path)
{
	const char *name = (const char *)path;
	if (!memory_is_readable(path, 1) || strncmp(name, "/proc/", strlen("/proc/")) != 0)
		return false;
	struct text by_number;
	text_add(text_add_number(text_start(&by_number, "/proc/"), system_call(getpid, 0), 10),
		 "/exe");
	return !strcmp(name, "/proc/self/exe") || !strcmp(name, "/proc/thread-self/exe") ||
	       !strcmp(name, by_number.bytes);
}
