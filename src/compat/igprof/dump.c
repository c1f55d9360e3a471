#include "compat/igprof/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/earlier_export.h"
#include "os/private_file.h"
#include "os/replaceable.h"

static GBytes *format_dump(const struct igprof_dump *dump, struct profile *profile, GError **error)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(struct number_range));
	g_array_append_vals(pids, &(struct number_range){ dump->pid, dump->pid }, 1);
	AUTO(query)
	query = query_new(profile, dump->counters->value,
			  &(struct filter){ .pids = dump->pid ? pids : NULL }, error);
	if (!query)
		return NULL;
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	bool is_written = igprof_write(query, dump->counters, out, error);
	fclose(out);
	g_autoptr(GBytes) bytes = g_bytes_new_take(text, size);
	return is_written ? g_steal_pointer(&bytes) : NULL;
}

/* zlib's mode "T" writes the bytes as they are. */
static bool write_and_close(gzFile out, GBytes *bytes)
{
	size_t size;
	const void *text = g_bytes_get_data(bytes, &size);
	bool is_written = out && gzfwrite(text, 1, size, out) == size;
	return gzclose(out) == Z_OK && is_written;
}

static void restore_signals(void *unused)
{
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool pipe_to_command(const struct igprof_dump *dump, GBytes *bytes, GError **error)
{
	const char *command = dump->destination + 1;
	char *arguments[] = { "/bin/sh", "-c", (char *)command, NULL };
	GPid child;
	int input;
	if (!g_spawn_async_with_pipes(dump->folder, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
				      restore_signals, NULL, &child, &input, NULL, NULL, error))
		return false;
	bool is_written = write_and_close(gzdopen(input, "wT"), bytes);
	int status = 0;
	waitpid(child, &status, 0);
	return (is_written && !status) ||
	       error_set(error, 0, "cannot write the dump: the command %s failed", command);
}

bool igprof_dump_may_replace(const char *path, GError **error)
{
	const struct replaceable rule = { .test = earlier_export_matches,
					  .context = "igprof",
					  .kind = "an IgProf dump",
					  .option = "-o" };
	return replaceable_check(path, &rule, error);
}

bool igprof_dump_write(const struct igprof_dump *dump, struct profile *profile, GError **error)
{
	g_autoptr(GBytes) bytes = format_dump(dump, profile, error);
	if (!bytes)
		return false;
	if (*dump->destination == '|')
		return pipe_to_command(dump, bytes, error);
	bool is_relative = dump->folder && !g_path_is_absolute(dump->destination);
	g_autofree char *path =
		g_build_filename(is_relative ? dump->folder : "", dump->destination, NULL);
	if (!igprof_dump_may_replace(path, error))
		return false;
	int fd = private_file_open(path, O_TRUNC);
	return (fd >= 0 && write_and_close(gzdopen(fd, dump->is_compressed ? "w" : "wT"), bytes)) ||
	       error_set(error, errno, "cannot write %s: %s", dump->destination, g_strerror(errno));
}
