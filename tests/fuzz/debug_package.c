/* The target for split DWARF. An input is a library, and then its .dwp file. */
#include <string.h>

#include "../unit/tools.h"
#include "symbols/debug_info.h"
#include "targets.h"

#define PROBES 48

/* Only the package knows of inlined calls. */
static bool finds_inlined_call(const struct debug_files *files)
{
	g_autoptr(Elf) elf = image_file_elf(files->main);
	GElf_Shdr code;
	if (!image_file_section(elf, ".text", &code))
		return false;
	struct debug_info *info = debug_info_from_files(files);
	bool has_found = false;
	for (size_t i = 0; info && i < PROBES; i++) {
		g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
		debug_info_find(info, code.sh_addr + code.sh_size / PROBES * i, frames);
		has_found |= frames->len > 1;
	}
	g_clear_pointer(&info, debug_info_free);
	return has_found;
}

static bool run(GBytes *input)
{
	size_t size;
	const char *bytes = g_bytes_get_data(input, &size);
	const char *second = memmem(bytes + 1, size - 1, ELFMAG, SELFMAG);
	if (!second)
		return false;
	size_t first_size = second - bytes;
	AUTO(image_file) library = image_file_from_bytes(bytes, first_size, "/nowhere/input");
	AUTO(image_file) package = image_file_from_bytes(second, size - first_size, "");
	return library && package &&
	       finds_inlined_call(&(struct debug_files){ .main = library, .package = package });
}

static void add_seed(GPtrArray *seeds, const char *compiler, const char *packer)
{
	g_autofree char *command = g_strconcat(compiler, " -gsplit-dwarf " SPECIMEN_FLAGS, NULL);
	const char *path = tool_build(command, SPECIMEN);
	g_strfreev(tool_lines(
		"%s -o package *.dwo && rm *.dwo && cat package >>program && rm package", packer));
	seeds_add_file(seeds, path);
}

static void add_seeds(GPtrArray *seeds)
{
	add_seed(seeds, "gcc -gdwarf-4", "dwp");
	add_seed(seeds, "clang -gdwarf-5", "llvm-dwp");
}

const struct fuzz_target fuzz_debug_package = { .name = "debug_package",
						.run = run,
						.add_seeds = add_seeds };
