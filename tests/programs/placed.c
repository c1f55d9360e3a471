/*
 * placed HOW FILE [OFFSET] takes the code of placed_library.c out of FILE in an unusual way, and
 * then runs main > exported > private > work. It first says "ready" and waits for a line.
 */
#include <dlfcn.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "spin.h"

#define HUGE_SIZE (2 << 20)
#define IS(text) !strcmp(how, text)

static void *volatile kept;

static FRAME void work(void)
{
	kept = malloc(1000000);
	spin(30);
}

static void *map(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = mmap(address, size, protection, flags, fd, offset);
	if (start == MAP_FAILED)
		err(1, "mmap");
	return start;
}

static void *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	return dlsym(library, "exported");
}

static void *load_from_memfd(const char *path, int closes)
{
	int fd = memfd_create("library", 0);
	sendfile(fd, open(path, O_RDONLY), NULL, 1 << 30);
	char link[32];
	sprintf(link, "/proc/self/fd/%d", fd);
	void *function = load(link);
	if (closes)
		close(fd);
	return function;
}

/* The library's entry point is the function. */
static void *load_from_archive(const char *path, off_t base, int sharing)
{
	int fd = open(path, O_RDONLY);
	const Elf64_Ehdr *header = map(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, base);
	const Elf64_Phdr *part = (const void *)((const char *)header + header->e_phoff);
	char *start = map(NULL, 8 * HUGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < header->e_phnum; i++, part++) {
		size_t slack = part->p_vaddr % 4096;
		if (part->p_type == PT_LOAD)
			map(start + part->p_vaddr - slack, part->p_filesz + slack,
			    PROT_READ | (part->p_flags & PF_X ? PROT_EXEC : 0), MAP_FIXED | sharing,
			    fd, base + part->p_offset - slack);
	}
	close(fd);
	return start + header->e_entry;
}

/* "other_code" puts something else there, which must not get the library's names. */
static void *move(const char *how, char *function)
{
	char *page = (char *)((uintptr_t)function & -HUGE_SIZE);
	int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	int fd = IS("huge_memfd") ? memfd_create("code", 0) : -1;
	if (fd >= 0 && ftruncate(fd, HUGE_SIZE))
		err(1, "ftruncate");
	char *copy = map(NULL, HUGE_SIZE, PROT_READ | PROT_WRITE, fd < 0 ? anonymous : MAP_SHARED,
			 fd, 0);
	memcpy(copy, page, HUGE_SIZE);
	if (IS("other_code")) {
		/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
		memset(copy, 0xcc, HUGE_SIZE);
		memcpy(copy + (function - page),
		       ((unsigned char[]){ 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 }), 8);
	}
	if (fd >= 0) {
		map(page, HUGE_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd, 0);
	} else if (IS("huge_mremap")) {
		mprotect(copy, HUGE_SIZE, PROT_READ | PROT_EXEC);
		mremap(copy, HUGE_SIZE, HUGE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, page);
	} else {
		map(page, HUGE_SIZE, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1, 0);
		madvise(page, HUGE_SIZE, MADV_HUGEPAGE);
		memcpy(page, copy, HUGE_SIZE);
		mprotect(page, HUGE_SIZE, PROT_READ | PROT_EXEC);
	}
	return function;
}

static void *place(const char *how, char **words)
{
	if (!strncmp(how, "archive", strlen("archive")))
		return load_from_archive(words[0], atol(words[1]),
					 IS("archive_shared") ? MAP_SHARED : MAP_PRIVATE);
	if (IS("memfd") || IS("memfd_closed"))
		return load_from_memfd(words[0], IS("memfd_closed"));
	void *function = load(words[0]);
	if (IS("deleted") ? unlink(words[0]) : IS("renamed") && rename(words[0], "renamed.so"))
		err(1, "%s", how);
	return IS("deleted") || IS("renamed") || IS("plain") ? function : move(how, function);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	if (getenv("DELETE"))
		unlink(getenv("DELETE"));
	void (*exported)(void (*)(void)) = place(argv[1], argv + 2);
	puts("ready");
	fflush(stdout);
	getchar();
	exported(work);
	puts("done");
	fflush(stdout);
	getchar();
	return 0;
}
