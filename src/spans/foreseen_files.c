#include "spans/foreseen_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "symbols/image_file.h"

#define MAX_FILES 256
#define MAX_WORDS 512
#define MAX_SCRIPT_SIZE 8192
#define SEPARATORS " \t\n;&|()<>'\"`=:!"
#define SYSTEM_FOLDERS "/usr/local/lib:/usr/lib/%s-linux-gnu:/usr/lib64:/usr/lib"

struct search {
	GPtrArray *files;
	GPtrArray *words;
	GHashTable *seen; /* a set of words and of real paths */
};

static void add_words(struct search *search, const char *text)
{
	g_auto(GStrv) words = g_strsplit_set(text, SEPARATORS, -1);
	for (char **word = words; *word && search->words->len < MAX_WORDS; word++) {
		if (**word && **word != '-' &&
		    g_hash_table_add(search->seen, g_strconcat(" ", *word, NULL)))
			g_ptr_array_add(search->words, g_strdup(*word));
	}
}

/* Returns whether it is a file at all. Only regular files are opened, which has no effect. */
static bool add_file(struct search *search, const char *path, bool may_be_script)
{
	char real[PATH_MAX];
	if (!realpath(path, real) || !g_file_test(real, G_FILE_TEST_IS_REGULAR))
		return false;
	struct stat status;
	if (search->files->len >= MAX_FILES || !g_hash_table_add(search->seen, g_strdup(real)) ||
	    stat(real, &status) || !status.st_size)
		return true;
	int fd = open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char start[MAX_SCRIPT_SIZE + 1] = "";
	if (pread(fd, start, MAX_SCRIPT_SIZE, 0) > 0 && may_be_script &&
	    (g_str_has_prefix(start, "#!") || g_str_has_suffix(real, ".sh")))
		add_words(search, start);
	struct image_file *file = fd < 0 ? NULL : image_file_new(fd, real);
	if (file)
		g_ptr_array_add(search->files, file);
	return true;
}

static void add_program(struct search *search, const char *word)
{
	g_autofree char *path = strchr(word, '/') ? NULL : g_find_program_in_path(word);
	add_file(search, path ?: word, true);
}

static void add_library(struct search *search, const char *name, const char *folders)
{
	if (strchr(name, '/')) {
		add_file(search, name, false);
		return;
	}
	g_auto(GStrv) list = g_strsplit(folders, ":", -1);
	for (char **folder = list; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);
		if (**folder && add_file(search, path, false))
			return;
	}
}

static void add_needed_libraries(struct search *search, const struct image_file *file)
{
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_file_section(elf, ".dynamic", &header), NULL);
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(GString) folders = g_string_new(g_getenv("LD_LIBRARY_PATH"));
	GElf_Dyn entry;
	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		bool is_path = entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH;
		char *text = is_path || entry.d_tag == DT_NEEDED
				     ? elf_strptr(elf, header.sh_link, entry.d_un.d_val)
				     : NULL;
		if (text && is_path)
			g_string_append_printf(folders, ":%s", text);
		else if (text)
			g_ptr_array_add(names, text);
	}
	g_autofree char *origin = g_path_get_dirname(file->path);
	g_string_replace(folders, "${ORIGIN}", origin, 0);
	g_string_replace(folders, "$ORIGIN", origin, 0);
	struct utsname system;
	uname(&system);
	g_string_append_printf(folders, ":" SYSTEM_FOLDERS, system.machine);
	for (size_t i = 0; i < names->len; i++)
		add_library(search, names->pdata[i], folders->str);
}

GPtrArray *foreseen_files_list(char **command)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct search search = {
		.files = g_ptr_array_new_with_free_func((GDestroyNotify)image_file_free),
		.words = words,
		.seen = seen,
	};
	for (size_t i = 0; command[i] && i < MAX_WORDS; i++) {
		add_program(&search, command[i]);
		add_words(&search, command[i]);
	}
	add_words(&search, g_getenv("LD_PRELOAD") ?: "");
	for (size_t i = 0; i < words->len; i++)
		add_program(&search, words->pdata[i]);
	for (size_t i = 0; i < search.files->len; i++)
		add_needed_libraries(&search, search.files->pdata[i]);
	return search.files;
}
