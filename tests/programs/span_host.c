/*
 * Has span_library.c loaded, and for each line of input lets it make that many spans. Fails if the
 * library's variables change meanwhile, or if loading it again and again takes ever more memory.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *path;
static const void *variables;
static size_t size;

static int find_variables(struct dl_phdr_info *module, size_t module_size, void *unused)
{
	for (int i = 0; !strcmp(module->dlpi_name, path) && i < module->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &module->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W) {
			variables = (const void *)(module->dlpi_addr + segment->p_vaddr);
			size = segment->p_memsz;
		}
	}
	return 0;
}

static long mapped_pages(void)
{
	long pages = 0;
	FILE *file = fopen("/proc/self/statm", "r");
	if (fscanf(file, "%ld", &pages) != 1)
		abort();
	fclose(file);
	return pages;
}

static void come_and_go(int times)
{
	for (int i = 0; i < times; i++) {
		void *library = dlopen(path, RTLD_NOW);
		((void (*)(void))dlsym(library, "finish"))();
		dlclose(library);
	}
}

int main(int argc, char **argv)
{
	path = argv[1];
	come_and_go(2);
	long pages = mapped_pages();
	come_and_go(20);
	if (mapped_pages() > pages + 50)
		return 2;

	void (*finish)(void) = (void (*)(void))dlsym(dlopen(path, RTLD_NOW), "finish");
	dl_iterate_phdr(find_variables, NULL);
	void *before = memcpy(malloc(size), variables, size);
	puts("ready");
	for (char line[16]; !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done")) {
		for (int i = atoi(line); i > 0; i--)
			finish();
		if (memcmp(before, variables, size))
			return 3;
	}
	return 0;
}
