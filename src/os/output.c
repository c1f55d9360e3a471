#include "os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/private_file.h"

static const char *volatile unfinished_file;

static void remove_and_die(int signal_number)
{
	if (unfinished_file)
		unlink(unfinished_file);
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

static void remove_on_signal(const char *path)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM };
	unfinished_file = path;
	for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++) {
		if (signal(fatal[i], remove_and_die) == SIG_IGN)
			signal(fatal[i], SIG_IGN);
	}
	signal(SIGXFSZ, SIG_IGN);
}

static bool write_error(const struct output *output, GError **error)
{
	return error_set(error, errno, "cannot write %s: %s", output->name, g_strerror(errno));
}

static bool is_among(const struct stat *file, char *const *paths)
{
	for (; *paths; paths++) {
		struct stat input;
		int failed = g_str_equal(*paths, "-") ? fstat(STDIN_FILENO, &input)
						      : stat(*paths, &input);
		if (!failed && input.st_dev == file->st_dev && input.st_ino == file->st_ino)
			return true;
	}
	return false;
}

/* `old` is the file that it will replace, or NULL. */
static bool open_temporary(struct output *output, const struct stat *old, GError **error)
{
	output->target = old ? realpath(output->name, NULL) : g_strdup(output->name);
	if (!output->target || (old && access(output->target, W_OK) != 0))
		return write_error(output, error);
	g_autofree char *directory = g_path_get_dirname(output->target);
	g_autofree char *temporary = g_build_filename(directory, ".tally-XXXXXX", NULL);
	mode_t usual = old ? old->st_mode & 0777 : 0666;
	int fd = g_mkstemp_full(temporary, O_RDWR | O_CLOEXEC,
				output->is_private ? PRIVATE_FILE_MODE : (int)usual);
	if (fd < 0)
		return write_error(output, error);
	if (output->is_private)
		private_file_hand_over(fd);
	output->temporary = g_steal_pointer(&temporary);
	remove_on_signal(output->temporary);
	output->stream = fdopen(fd, "w");
	return output->stream || write_error(output, error);
}

bool output_open(struct output *output, const char *path, char *const *inputs, GError **error)
{
	bool standard = !path || g_str_equal(path, "-");
	output->name = standard ? "to standard output" : path;
	struct stat old;
	bool exists = (standard ? fstat(STDOUT_FILENO, &old) : stat(path, &old)) == 0;
	if (exists && S_ISREG(old.st_mode) && is_among(&old, inputs))
		return error_set(error, 0,
				 "cannot write %s: it is also an input; choose another -o",
				 output->name);
	if (!standard && !replaceable_is_stream(path))
		return replaceable_check(path, &output->replaces, error) &&
		       open_temporary(output, exists ? &old : NULL, error);
	output->stream = standard ? stdout : fopen(path, "ae");
	if (!output->stream)
		return write_error(output, error);
	/* A shell has just made it, with its own idea of the mode. */
	if (output->is_private && exists && !old.st_size)
		private_file_protect(fileno(output->stream));
	return true;
}

bool output_commit(struct output *output, GError **error)
{
	FILE *stream = output->stream;
	if (fflush(stream) != 0 || ferror(stream))
		return write_error(output, error);
	output->stream = NULL;
	if (stream != stdout && fclose(stream) != 0)
		return write_error(output, error);
	if (output->temporary && rename(output->temporary, output->target) != 0)
		return write_error(output, error);
	unfinished_file = NULL;
	g_clear_pointer(&output->temporary, g_free);
	return true;
}

void output_deinit(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary)
		unlink(output->temporary);
	unfinished_file = NULL;
	g_free(output->temporary);
	g_free(output->target);
}
