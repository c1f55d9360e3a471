#include "link/suitability.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "symbols/symbol_table.h"

#define MAX_SCRIPT_DEPTH 4
#define MAX_SCRIPT_LINE 256

static char *locate(const char *program, pid_t runner)
{
	if (!strchr(program, '/'))
		return g_find_program_in_path(program);
	return g_strdup_printf("/proc/%d/%s/%s", runner, *program == '/' ? "root" : "cwd", program);
}

static char *interpreter_of_script(const char *path)
{
	char line[MAX_SCRIPT_LINE + 1] = "";
	int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR)
			 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			 : -1;
	if (fd < 0)
		return NULL;
	bool is_script = read(fd, line, MAX_SCRIPT_LINE) > 0 && g_str_has_prefix(line, "#!");
	close(fd);
	const char *start = line + 2 + strspn(line + 2, " \t");
	return is_script ? g_strndup(start, strcspn(start, " \t\n")) : NULL;
}

static bool changes_privileges(const char *path)
{
	struct stat status;
	struct statvfs system;
	if (stat(path, &status) || statvfs(path, &system) || system.f_flag & ST_NOSUID)
		return false;
	return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	       (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
	       (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

static void look_for_sanitizer(void *has_it, const char *name, const GElf_Sym *symbol,
			       bool is_dynamic)
{
	*(bool *)has_it |= is_dynamic &&
			   (g_str_equal(name, "__asan_init") || g_str_equal(name, "__tsan_init"));
}

static bool runs_on_musl(Elf *elf)
{
	GElf_Shdr header;
	const Elf_Data *path = elf_rawdata(image_file_section(elf, ".interp", &header), NULL);
	return path && path->d_buf &&
	       memmem(path->d_buf, path->d_size, "ld-musl", strlen("ld-musl"));
}

static enum suitability because(enum suitability verdict, const char *why, const char **reason)
{
	*reason = why;
	return verdict;
}

static enum suitability judge_file(const struct image_file *file, bool needs_allocator,
				   const char **reason)
{
	bool is_loader = file->soname && g_str_has_prefix(file->soname, "ld-linux");
	if (!file->is_native)
		return because(
			UNSUITABLE_AND_HARMED,
			"it is a 32-bit or foreign program, and the agent is for this machine's 64-bit ones",
			reason);
	if (!file->has_interpreter && !is_loader)
		return because(SUITABLE_IF_MAPPED, "it is statically linked", reason);
	g_autoptr(Elf) elf = image_file_elf(file);
	if (runs_on_musl(elf))
		return because(SUITABLE_WITHOUT_PRELOAD, "it runs on musl", reason);
	bool has_sanitizer = false;
	symbol_table_visit(file, look_for_sanitizer, &has_sanitizer);
	if (has_sanitizer)
		return because(
			UNSUITABLE_AND_HARMED,
			"it is built with a sanitizer, whose built-in allocator allows no agent",
			reason);
	GElf_Shdr header;
	if (needs_allocator && image_file_section(elf, ".go.buildinfo", &header))
		return because(
			SUITABLE_IN_PART,
			"it has Go's built-in allocator, and only what goes through the shared malloc is seen",
			reason);
	return SUITABLE;
}

/* The file that the kernel would load; NULL if there is none. */
static char *locate_binary(const char *program, pid_t runner)
{
	char *path = locate(program, runner);
	for (int depth = 0; path && depth < MAX_SCRIPT_DEPTH; depth++) {
		g_autofree char *interpreter = interpreter_of_script(path);
		if (!interpreter)
			break;
		g_free(path);
		path = locate(interpreter, runner);
	}
	return path;
}

enum suitability suitability_of(const char *program, pid_t runner, bool needs_allocator,
				const char **reason)
{
	g_autofree char *path = locate_binary(program, runner);
	if (!path || (access(path, F_OK) && errno == ENOENT))
		return NOT_FOUND;
	if (changes_privileges(path))
		return because(
			UNSUITABLE,
			"it is setuid, setgid or has capabilities, so the loader refuses the agent; run it as its owner, or use a plain copy",
			reason);
	AUTO(image_file) file = image_file_open(path);
	return file ? judge_file(file, needs_allocator, reason) : SUITABLE;
}

const char *suitability_for_translation(const char *path)
{
	g_autofree char *binary = locate_binary(path, getpid());
	if (!binary)
		return NULL;
	if (changes_privileges(binary))
		return "it is setuid, setgid or has capabilities, which a translated program cannot get; run it as its owner, or use a plain copy";
	if (!access(binary, X_OK) && access(binary, R_OK))
		return "its file cannot be read";
	AUTO(image_file) file = image_file_open(binary);
	return file && !file->is_native
		       ? "it is a 32-bit or foreign program, and the translator is for x86-64"
		       : NULL;
}
