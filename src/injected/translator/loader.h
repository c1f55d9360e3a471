/* Does the kernel's part in starting a program: maps it and its interpreter. */
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "injected/shared/protocol.h"

#define MAX_PROGRAM_HEADERS 128

struct program {
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_PROGRAM_HEADERS];
	char interpreter[LINK_MAX_TEXT]; /* empty if it has none */
	uint64_t bias;			 /* once it is mapped */
};

/* Fails unless the file is a program for x86-64. */
bool program_read(struct program *program, int fd);

/* Fills in the auxiliary vector, and returns the address to start at. Closes `fd`. */
uint64_t program_load(int fd, Elf64_auxv_t *vector);

/* Makes the stack executable if the program that was loaded asks for that. */
void program_protect_stack(uint64_t sp);
