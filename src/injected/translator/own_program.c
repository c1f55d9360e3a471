#include "injected/translator/own_program.h"

#include "injected/translator/memory.h"
#include "injected/translator/text.h"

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

static bool names_own_file(uint64_t path, const char *file)
{
	const char *name = (const char *)path;
	if (!memory_is_readable(path, 1) || strncmp(name, "/proc/", strlen("/proc/")) != 0)
		return false;
	/* Not getpid(), since /proc may be that of an outer namespace. */
	char number[16] = "";
	system_call(readlink, "/proc/self", number, sizeof(number) - 1);
	const char *const folders[] = { "self", "thread-self", number };
	name += strlen("/proc/");
	for (size_t i = 0; i < LENGTH_OF(folders); i++) {
		size_t length = strlen(folders[i]);
		if (!strncmp(name, folders[i], length) && !strcmp(name + length, file))
			return true;
	}
	return false;
}

bool own_program_is_link(uint64_t path)
{
	return names_own_file(path, "/exe");
}

bool own_program_is_memory(uint64_t path)
{
	return names_own_file(path, "/mem");
}
