#include "formats/perf_data.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "text/span.h"
#include "text/text.h"

#define MAGIC_SIZE 8
#define MAX_QUOTED_BYTES 600

bool perf_data_detect(GBytes *content)
{
	struct span bytes = span_of_text(content);
	/* The header's size follows, and its zeros tell the file from a folded stack. */
	return (span_starts(bytes, "PERFILE2") || span_starts(bytes, "2ELIFREP") ||
		span_starts(bytes, "PERFFILE")) &&
	       span_length(bytes) >= MAGIC_SIZE + sizeof(uint64_t) && !bytes.start[MAGIC_SIZE + 3];
}

/* perf seeks in its input, so what came through a pipe or packed needs a file. */
static int copy_to_file(GBytes *content)
{
	int fd = memfd_create("perf.data", MFD_CLOEXEC);
	size_t left;
	const char *next = g_bytes_get_data(content, &left);
	while (fd >= 0 && left) {
		ssize_t count = write(fd, next, left);
		if (count <= 0) {
			close(fd);
			return -1;
		}
		next += count;
		left -= count;
	}
	return fd;
}

static bool spawn(struct perf_run *run, const char *path, int input, GError **error)
{
	g_autofree char *option = g_strconcat("--input=", path, NULL);
	const char *command[] = { "perf", "script", option, "--header", "--show-lost-events",
				  "-F",	  "+pid",   NULL };
	g_autoptr(GError) cause = NULL;
	if (g_spawn_async_with_pipes_and_fds(NULL, command, NULL,
					     G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
					     NULL, input, -1, run->messages, NULL, NULL, 0,
					     &run->pid, NULL, &run->output, NULL, &cause))
		return true;
	bool is_missing = g_error_matches(cause, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT);
	return error_set(error, 0, "cannot read %s: it is perf's own file, and %s", run->name,
			 is_missing ? "perf is not installed; install linux-perf (on Ubuntu, "
				      "linux-tools-generic), or name the output of perf script"
				    : cause->message);
}

bool perf_run_start(struct perf_run *run, GBytes *content, const char *path, const char *name,
		    GError **error)
{
	*run = (struct perf_run){ .name = name, .messages = memfd_create("perf", MFD_CLOEXEC) };
	int copy = path ? -1 : copy_to_file(content);
	bool is_started = run->messages >= 0 && (path || copy >= 0)
				  ? spawn(run, path ?: "/proc/self/fd/0", copy, error)
				  : error_set(error, errno, "cannot hand %s to perf: %s", name,
					      g_strerror(errno));
	if (copy >= 0)
		close(copy);
	if (!is_started && run->messages >= 0)
		close(run->messages);
	return is_started;
}

static char *read_messages(int fd)
{
	char bytes[MAX_QUOTED_BYTES];
	ssize_t size = pread(fd, bytes, sizeof(bytes), 0);
	g_autoptr(GString) line = g_string_new(NULL);
	for (struct span rest = span_trim((struct span){ bytes, bytes + MAX(size, 0) });
	     !span_empty(rest);) {
		struct span word = span_word(&rest);
		g_string_append_len(line, word.start, (gssize)span_length(word));
		g_string_append(line, span_empty(rest) ? "" : " ");
	}
	return text_printable(line->str);
}

char *perf_run_finish(struct perf_run *run, GError **error)
{
	close(run->output);
	int status = 0;
	while (waitpid(run->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	g_autofree char *messages = read_messages(run->messages);
	close(run->messages);
	g_autoptr(GError) cause = NULL;
	if (g_spawn_check_wait_status(status, &cause))
		return g_steal_pointer(&messages);
	error_set(error, 0, "cannot read %s: perf script failed on it: %s", run->name,
		  *messages ? messages : cause->message);
	return NULL;
}
