#include "injected/translator/loader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "injected/shared/system.h"
#include "injected/translator/placement.h"
#include "injected/translator/recorder.h"

static bool runs_code_on_stack;

static const Elf64_Phdr *find_segment(const struct program *program, uint32_t type)
{
	for (size_t i = 0; i < program->header.e_phnum; i++) {
		if (program->segments[i].p_type == type)
			return &program->segments[i];
	}
	return NULL;
}

bool program_read(struct program *program, int fd)
{
	const Elf64_Ehdr *header = &program->header;
	if (system_call(pread64, fd, header, sizeof(*header), 0) != sizeof(*header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64 ||
	    (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
	    header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > MAX_PROGRAM_HEADERS)
		return false;
	long size = header->e_phnum * (long)sizeof(Elf64_Phdr);
	if (system_call(pread64, fd, program->segments, size, header->e_phoff) != size)
		return false;
	const Elf64_Phdr *interpreter = find_segment(program, PT_INTERP);
	memset(program->interpreter, 0, sizeof(program->interpreter));
	if (interpreter && interpreter->p_filesz < sizeof(program->interpreter))
		system_call(pread64, fd, program->interpreter, interpreter->p_filesz,
			    interpreter->p_offset);
	return find_segment(program, PT_LOAD);
}

static long must_map(uint64_t address, uint64_t size, int protection, int flags, int fd,
		     uint64_t offset)
{
	long result = system_call(mmap, address, size, protection, MAP_PRIVATE | flags, fd, offset);
	if (result < 0)
		recorder_give_up("a segment of it cannot be mapped", address);
	return result;
}

/* Finds room for all segments, and leaves it free. */
static uint64_t choose_bias(const struct program *program)
{
	uint64_t start = UINT64_MAX, end = 0, alignment = PAGE_SIZE;
	for (const Elf64_Phdr *segment = program->segments;
	     segment < program->segments + program->header.e_phnum; segment++) {
		if (segment->p_type != PT_LOAD)
			continue;
		start = page_start(segment->p_vaddr) < start ? page_start(segment->p_vaddr) : start;
		end = segment->p_vaddr + segment->p_memsz > end
			      ? segment->p_vaddr + segment->p_memsz
			      : end;
		if (segment->p_align > alignment && __builtin_popcountl(segment->p_align) == 1)
			alignment = segment->p_align;
	}
	bool is_fixed = program->header.e_type == ET_EXEC;
	uint64_t size = page_end(end - start) + (is_fixed ? 0 : alignment);
	uint64_t room = must_map(
		is_fixed ? start : placement_take(size), size, PROT_NONE,
		MAP_ANONYMOUS | MAP_NORESERVE | (is_fixed ? MAP_FIXED_NOREPLACE : 0), -1, 0);
	system_call(munmap, room, size);
	return is_fixed ? 0 : ((room + alignment - 1) & -alignment) - start;
}

static void map_segment(const Elf64_Phdr *segment, uint64_t bias, int fd)
{
	int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
			 (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			 (segment->p_flags & PF_X ? PROT_EXEC : 0);
	uint64_t start = page_start(bias + segment->p_vaddr);
	uint64_t file_end = bias + segment->p_vaddr + segment->p_filesz;
	uint64_t zeros = segment->p_filesz ? page_end(file_end) : start;
	uint64_t end = page_end(bias + segment->p_vaddr + segment->p_memsz);
	if (segment->p_filesz)
		must_map(start, zeros - start, protection, MAP_FIXED, fd,
			 page_start(segment->p_offset));
	if (segment->p_filesz && segment->p_memsz > segment->p_filesz && protection & PROT_WRITE)
		memset((void *)file_end, 0, zeros - file_end);
	if (end > zeros)
		must_map(zeros, end - zeros, protection, MAP_FIXED | MAP_ANONYMOUS, -1, 0);
}

static void map_program(struct program *program, int fd)
{
	if (!program_read(program, fd))
		recorder_give_up("it or its loader is no program for x86-64", 0);
	program->bias = choose_bias(program);
	for (size_t i = 0; i < program->header.e_phnum; i++) {
		if (program->segments[i].p_type == PT_LOAD)
			map_segment(&program->segments[i], program->bias, fd);
	}
	system_call(close, fd);
}

static uint64_t address_of_headers(const struct program *program)
{
	uint64_t offset = program->header.e_phoff;
	for (const Elf64_Phdr *segment = program->segments;
	     segment < program->segments + program->header.e_phnum; segment++) {
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
			return program->bias + segment->p_vaddr + offset - segment->p_offset;
	}
	return 0;
}

uint64_t program_load(int fd, Elf64_auxv_t *vector)
{
	static struct program program, interpreter;
	map_program(&program, fd);
	if (*program.interpreter)
		map_program(&interpreter,
			    (int)system_call(openat, AT_FDCWD, program.interpreter, O_RDONLY));
	const Elf64_Phdr *stack = find_segment(&program, PT_GNU_STACK);
	runs_code_on_stack = stack && stack->p_flags & PF_X;

	const Elf64_auxv_t changes[] = {
		{ AT_PHDR, { address_of_headers(&program) } },
		{ AT_PHNUM, { program.header.e_phnum } },
		{ AT_ENTRY, { program.bias + program.header.e_entry } },
		{ AT_BASE, { interpreter.bias } },
		{ AT_EXECFN, { (uint64_t)recorder.program } },
	};
	for (; vector->a_type != AT_NULL; vector++) {
		for (size_t i = 0; i < LENGTH_OF(changes); i++) {
			if (vector->a_type == changes[i].a_type)
				*vector = changes[i];
		}
	}
	const struct program *first = *program.interpreter ? &interpreter : &program;
	return first->bias + first->header.e_entry;
}

void program_protect_stack(uint64_t sp)
{
	if (runs_code_on_stack)
		system_call(mprotect, page_start(sp), PAGE_SIZE,
			    PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN);
}
