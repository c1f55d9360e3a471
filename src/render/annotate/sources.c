#include "render/annotate/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/error.h"
#include "text/terminal.h"
#include "text/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define TAB_WIDTH 8
#define FROZEN_PREFIX "<frozen "

struct sources {
	const struct source_search *search;
	GPtrArray *warnings;
	GHashTable *files;
	GPtrArray *roots; /* the real paths of the folders within reach */
	size_t total_size;
};

void source_search_deinit(struct source_search *search)
{
	g_strfreev(search->folders);
	g_strfreev(search->path_maps);
}

bool source_search_check(const struct source_search *search, GError **error)
{
	for (char **folder = search->folders; folder && *folder; folder++) {
		if (!g_file_test(*folder, G_FILE_TEST_IS_DIR))
			return error_set(error, 0, "cannot use --source-dir %s: no such directory",
					 *folder);
	}
	for (char **map = search->path_maps; map && *map; map++) {
		if (!strchr(*map, '=') || **map == '=')
			return error_set(
				error, 0,
				"cannot use --path-map %s: expected OLD=NEW, such as /build=/home/me/src",
				*map);
	}
	return true;
}

static void free_file(void *pointer)
{
	struct source_file *file = pointer;
	g_clear_pointer(&file->line_starts, g_array_unref);
	g_free(file->content);
	g_free(file->trouble);
	g_free(file->path);
	g_free(file);
}

static void add_root(GPtrArray *roots, const char *folder)
{
	char *real = realpath(*folder ? folder : ".", NULL);
	if (real)
		g_ptr_array_add(roots, real);
}

static GPtrArray *list_roots(const struct source_search *search)
{
	GPtrArray *roots = g_ptr_array_new_with_free_func(free);
	add_root(roots, search->reach == REACH_ANYWHERE ? "/" : ".");
	for (char **folder = search->folders; folder && *folder; folder++)
		add_root(roots, *folder);
	for (char **map = search->path_maps; map && *map; map++)
		add_root(roots, strchr(*map, '=') + 1);
	return roots;
}

/* By its real path, so that neither ".." nor a symbolic link leads out. */
static bool is_within(const GPtrArray *roots, const char *path)
{
	g_autofree char *real = realpath(path, NULL);
	for (size_t i = 0; real && i < roots->len; i++) {
		const char *root = roots->pdata[i];
		size_t length = root[1] ? strlen(root) : 0;
		if (!strncmp(real, root, length) && (real[length] == '/' || !real[length]))
			return true;
	}
	return false;
}

struct sources *sources_new(const struct source_search *search, GPtrArray *warnings)
{
	struct sources *sources = g_new(struct sources, 1);
	*sources = (struct sources){
		.search = search,
		.warnings = warnings,
		.files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file),
		.roots = list_roots(search),
	};
	return sources;
}

void sources_free(struct sources *sources)
{
	g_hash_table_unref(sources->files);
	g_ptr_array_unref(sources->roots);
	g_free(sources);
}

/* As for GCC and Clang, a line ends at LF, at CR, or at both. */
static void index_lines(struct source_file *file, uint32_t size)
{
	const char *content = file->content;
	uint32_t at = g_str_has_prefix(content, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	file->line_starts = g_array_new(false, false, sizeof(uint32_t));
	while (at < size) {
		g_array_append_val(file->line_starts, at);
		while (at < size && content[at] != '\n' && content[at] != '\r')
			at++;
		at += at < size && content[at] == '\r' && content[at + 1] == '\n' ? 2 : 1;
	}
	g_array_append_val(file->line_starts, size);
}

/* Returns why not, or NULL. Reads only the stated size, since files in /proc may never end. */
static const char *read_file(struct source_file *file, const GPtrArray *roots, const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return errno == ENOENT || errno == ENOTDIR ? "" : g_strerror(errno);
	if (!S_ISREG(status.st_mode))
		return "not a regular file";
	if (!is_within(roots, path))
		return "outside the current folder and the source folders";
	if (status.st_size > SOURCES_MAX_FILE_SIZE)
		return "over the limit of 64 MiB";
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return g_strerror(errno);
	g_autofree char *content = g_malloc(status.st_size + 1);
	ssize_t size = status.st_size ? pread(fd, content, status.st_size, 0) : 0;
	const char *failure = size < 0 ? g_strerror(errno) : NULL;
	close(fd);
	if (failure)
		return failure;
	content[size] = '\0';
	file->content = g_steal_pointer(&content);
	file->path = g_strdup(path);
	file->modified_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
	index_lines(file, size);
	return NULL;
}

struct quest {
	const struct sources *sources;
	struct source_file *file;
	GString *tried;
};

static bool try_path(const struct quest *quest, const char *path, bool is_listed)
{
	GString *tried = quest->tried;
	const char *failure = read_file(quest->file, quest->sources->roots, path);
	if (failure && (is_listed || *failure))
		g_string_append_printf(tried, "%s%s", tried->len ? ", " : "", path);
	if (failure && *failure)
		g_string_append_printf(tried, " (%s)", failure);
	return !failure;
}

/* NULL unless `path` is in the map's old folder. The folder "." holds every relative path. */
static char *apply_map(const char *map, const char *path)
{
	const char *new = strchr(map, '=') + 1;
	const char *old = map + (g_str_has_prefix(map, "./") ? 2 : g_str_has_prefix(map, ".="));
	size_t length = new - 1 - old;
	while (length && old[length - 1] == '/')
		length--;
	bool is_relative_root = !length && *map == '.';
	bool holds = is_relative_root ? *path != '/'
				      : !strncmp(path, old, length) &&
						(path[length] == '/' || !path[length]);
	return holds ? g_build_filename(*new ? new : ".", path + length, NULL) : NULL;
}

/* The longest ending of the path wins, in whichever folder it is. */
static bool search_folders(const struct quest *quest, const char *path)
{
	char **folders = quest->sources->search->folders;
	const char *whole = path + (*path == '/');
	for (const char *tail = whole; folders && *tail; tail++) {
		if (tail != whole && tail[-1] != '/')
			continue;
		for (char **folder = folders; *folder; folder++) {
			g_autofree char *candidate = g_build_filename(*folder, tail, NULL);
			if (try_path(quest, candidate, tail == whole || !strchr(tail, '/')))
				return true;
		}
	}
	return false;
}

/* Python puts in angle brackets what stands for no file: <string>, <stdin>, <frozen os>. */
static void find_fileless(const struct quest *quest, const char *name)
{
	if (!g_str_has_prefix(name, FROZEN_PREFIX)) {
		quest->file->trouble =
			g_strdup_printf("No source: the code of %s came from no file.", name);
		return;
	}
	g_autofree char *module =
		g_strndup(name + strlen(FROZEN_PREFIX), strlen(name) - strlen(FROZEN_PREFIX) - 1);
	g_autofree char *path = g_strconcat(g_strdelimit(module, ".", '/'), ".py", NULL);
	if (!search_folders(quest, path))
		quest->file->trouble = g_strdup_printf(
			"No source: %s is built into Python. Name the folder of its standard library in --source-dir.",
			path);
}

static void find_file(const struct sources *sources, struct source_file *file, const char *path)
{
	if (sources->search->reach == REACH_NOWHERE) {
		file->trouble = g_strdup("No source: it was exported without --source.");
		return;
	}
	if (strlen(path) >= PATH_MAX) {
		file->trouble = g_strdup("No source: its path is too long for any file.");
		return;
	}
	g_autoptr(GString) tried = g_string_new(NULL);
	const struct quest quest = { sources, file, tried };
	if (*path == '<' && g_str_has_suffix(path, ">")) {
		find_fileless(&quest, path);
		return;
	}
	for (char **map = sources->search->path_maps; map && *map; map++) {
		g_autofree char *mapped = apply_map(*map, path);
		if (mapped && try_path(&quest, mapped, true))
			return;
	}
	if (search_folders(&quest, path))
		return;
	g_autofree char *here = *path == '/' ? NULL : g_get_current_dir();
	g_autofree char *absolute = g_build_filename(here ?: "", path, NULL);
	if (!try_path(&quest, absolute, true))
		file->trouble = g_strdup_printf(
			"No source: looked for %s. Use --source-dir or --path-map.", tried->str);
}

static size_t size_of(const struct source_file *file)
{
	if (!file || !file->path)
		return 0;
	return g_array_index(file->line_starts, uint32_t, source_file_line_count(file)) +
	       file->line_starts->len * sizeof(uint32_t);
}

struct source_file *sources_get(struct sources *sources, const char *path)
{
	struct source_file *file = g_hash_table_lookup(sources->files, path);
	if (!file) {
		file = g_new0(struct source_file, 1);
		if (sources->total_size < SOURCES_MAX_TOTAL_SIZE)
			find_file(sources, file, path);
		else
			file->trouble = g_strdup(
				"No source: the files read so far reach the limit of 1 GiB.");
		sources->total_size += size_of(file);
		g_hash_table_insert(sources->files, g_strdup(path), file);
	}
	return file;
}

void sources_drop(struct sources *sources, const char *path)
{
	sources->total_size -= size_of(g_hash_table_lookup(sources->files, path));
	g_hash_table_remove(sources->files, path);
}

void sources_check(struct sources *sources, struct source_file *file, const char *binary,
		   int64_t built_ns, uint32_t line)
{
	if (!file->path || file->is_suspect)
		return;
	char *warning = NULL;
	if (built_ns && file->modified_ns > built_ns)
		warning = g_strdup_printf("%s is newer than %s, so its lines may have moved",
					  file->path, binary);
	else if (line > source_file_line_count(file))
		warning = g_strdup_printf(
			"%s has no line %u, so it is not the file that was compiled", file->path,
			line);
	file->is_suspect = warning;
	if (warning)
		g_ptr_array_add(sources->warnings, warning);
}

char *source_file_line(const struct source_file *file, uint32_t line)
{
	if (!line || line > source_file_line_count(file))
		return NULL;
	const char *at = file->content + g_array_index(file->line_starts, uint32_t, line - 1);
	const char *end = file->content + g_array_index(file->line_starts, uint32_t, line);
	while (end > at && g_ascii_isspace(end[-1]))
		end--;
	bool is_cut = end - at > SOURCES_MAX_LINE_SIZE;
	if (is_cut)
		end = g_utf8_find_prev_char(at, at + SOURCES_MAX_LINE_SIZE + 1) ?: at;

	GString *text = g_string_new(NULL);
	for (size_t width = 0; at < end;) {
		size_t start = text->len;
		g_autofree char *run = g_strndup(at, end - at);
		run[strcspn(run, "\t")] = '\0';
		g_autofree char *printable = text_printable(run);
		if (*at == '\t')
			g_string_append_printf(text, "%*s", TAB_WIDTH - (int)(width % TAB_WIDTH),
					       "");
		else
			g_string_append(text, *at ? printable : "\\x00");
		width += terminal_width_of(text->str + start);
		at += MAX(strlen(run), 1);
	}
	return g_string_free(g_string_append(text, is_cut ? "…" : ""), false);
}
