#include "injected/translator/own_file.h"

#include <fcntl.h>
#include <link.h>

#include "injected/shared/heritage.h"
#include "injected/translator/switch.h"
#include "injected/translator/text.h"

#define DESCRIPTORS "/proc/self/fd/"

static struct text own_path;
static const struct link_map *libraries;
static uint64_t loader_base;

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

void own_file_start(const char *path)
{
	/* The program may give that number to another file. */
	bool is_descriptor = starts_with(path, "/dev/fd/") || starts_with(path, DESCRIPTORS);
	text_start(&own_path, is_descriptor ? "" : path);
	libraries = _r_debug.r_map;
	loader_base = _r_debug.r_ldbase;
}

/* Landlock has no say in access(). */
static bool can_open(const char *folder, const char *file)
{
	struct text path;
	long fd = system_call(openat, AT_FDCWD, text_add(text_start(&path, folder), file)->bytes,
			      O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		system_call(close, fd);
	return fd >= 0;
}

bool own_file_has_libraries(void)
{
	for (const struct link_map *library = libraries; library; library = library->l_next) {
		/* The loader looks in /usr/lib as well as in /lib. */
		if (*library->l_name == '/' && !can_open("", library->l_name) &&
		    (library->l_addr == loader_base || !can_open("/usr", library->l_name)))
			return false;
	}
	return true;
}

bool own_file_has_loader(const char *path)
{
	for (const struct link_map *library = libraries; library; library = library->l_next) {
		if (library->l_addr == loader_base)
			return !strcmp(library->l_name, path);
	}
	return false;
}

long own_file_run(struct thread_state *thread, const char **arguments, const char **variables)
{
	heritage_pass_fds_on();
	int fd = heritage_kept_fd(LINK_FD_CODE);
	long failure = -ENOENT;
	if (fd >= 0 && system_may_call(execveat, fd, "", arguments, variables, AT_EMPTY_PATH))
		failure = SYSTEM_CALL_UNLESS_SIGNALLED(thread, execveat, fd, (long)"",
						       (long)arguments, (long)variables,
						       AT_EMPTY_PATH);
	struct text kept_path;
	text_add_number(text_start(&kept_path, DESCRIPTORS), fd, 10);
	const char *paths[] = { own_path.bytes, fd >= 0 ? kept_path.bytes : "" };
	for (size_t i = 0; i < LENGTH_OF(paths) && failure != SYSTEM_CALL_PUT_OFF; i++) {
		if (*paths[i] && system_may_call(execve, paths[i], arguments, variables))
			failure = SYSTEM_CALL_UNLESS_SIGNALLED(thread, execve, (long)paths[i],
							       (long)arguments, (long)variables);
	}
	return failure;
}
