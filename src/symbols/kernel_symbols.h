/* The running kernel's functions, from /proc/kallsyms, at the addresses where they run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KERNEL_IMAGE_NAME "[kernel]"
#define KERNEL_LINKED_TEXT_START UINT64_C(0xffffffff81000000)

/* Quick. Fails if the kernel hides its addresses from this user. */
bool kernel_find_slide(uint64_t *slide);

/* Why it does, with the remedy. */
const char *kernel_explain_hiding(void);

/* In hexadecimal; empty if it is unknown. */
char *kernel_build_id(void);

/* The function that a symbol stands for. */
const char *kernel_tidy_name(const char *symbol);

/* Reading the whole list is slow, so the user's cache keeps the kernel proper's part of it. */
struct kernel_symbols;
struct kernel_symbols *kernel_symbols_new(void);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* NULL if no function is known there. `*module` is NULL for the kernel proper. */
const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
				const char **module);
