#include "link/trace/spare_code.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link/trace/machine_code.h"
#include "os/proc_files.h"
#include "os/proc_maps.h"

#define MAX_SEGMENTS 64
#define SEARCHED_SIZE 4096
/* Code that is there may end in the zeros of an address. */
#define MARGIN 16

struct search {
	pid_t pid;
	size_t size;
	uint64_t near;
	struct proc_mapping header; /* the last that starts a file */
	uint64_t place;
	bool is_done;
};

/* The offset in the file past all that the segments in `mapping` hold; 0 if it is unknown. */
static uint64_t end_of_segments(const struct search *search, const struct proc_mapping *mapping)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	uint64_t base = search->header.start;
	if (!proc_files_read_memory(search->pid, base, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MAX_SEGMENTS ||
	    !proc_files_read_memory(search->pid, base + header.e_phoff, segments,
				    header.e_phnum * sizeof(*segments)))
		return 0;
	uint64_t end = 0;
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X &&
		    segments[i].p_offset < mapping->offset + (mapping->end - mapping->start))
			end = MAX(end, segments[i].p_offset + segments[i].p_memsz);
	}
	return end;
}

bool spare_code_is_near(uint64_t place, uint64_t near)
{
	return !near || place - near + CODE_REACH < 2 * CODE_REACH;
}

static void search_mapping(void *context, const struct proc_mapping *mapping)
{
	struct search *search = context;
	if (!mapping->inode && !g_str_equal(mapping->path, "[vdso]"))
		return;
	if (!mapping->offset)
		search->header = *mapping;
	if (search->is_done || mapping->protection != (PROT_READ | PROT_EXEC) ||
	    mapping->is_shared || mapping->inode != search->header.inode ||
	    !spare_code_is_near(mapping->end, search->near))
		return;
	uint64_t end = end_of_segments(search, mapping);
	uint64_t start =
		MAX(mapping->start + (end - mapping->offset), mapping->end - SEARCHED_SIZE);
	uint8_t tail[SEARCHED_SIZE];
	if (end <= mapping->offset || start >= mapping->end ||
	    !proc_files_read_memory(search->pid, start, tail, mapping->end - start))
		return;
	size_t zeros = 0;
	for (size_t i = mapping->end - start; i-- && !search->is_done;) {
		zeros = tail[i] ? 0 : zeros + 1;
		search->is_done = zeros == search->size + MARGIN;
		search->place = search->is_done ? (start + i + MARGIN) & -CODE_ALIGNMENT : 0;
	}
}

uint64_t spare_code_find(pid_t pid, size_t size, uint64_t near)
{
	struct search search = { .pid = pid, .size = size, .near = near };
	int fd = proc_files_open(pid, "maps");
	if (fd < 0)
		return 0;
	proc_maps_visit_open(fd, search_mapping, &search, &search.is_done);
	close(fd);
	return search.place;
}
