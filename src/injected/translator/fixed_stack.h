/* A first stack on which nothing moves when a variable gets longer, or on another machine. */
#pragma once

#include <elf.h>

/* Copies from the kernel's. Returns where the number of arguments is. */
uint64_t fixed_stack_build(char **arguments, char **variables, const Elf64_auxv_t *vector,
			   uint64_t lineage);

/* The value of an entry, or 0. */
static inline uint64_t auxiliary_value(const Elf64_auxv_t *vector, uint64_t type)
{
	while (vector->a_type != type && vector->a_type != AT_NULL)
		vector++;
	return vector->a_un.a_val;
}
