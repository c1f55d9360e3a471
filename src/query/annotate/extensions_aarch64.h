/*
 * The instructions that compilers and C libraries use everywhere, and that Capstone 4 does not
 * know: pointer authentication, branch targets, and atomic operations.
 */
#pragma once

#include <stdint.h>

/* The mnemonic, a space and the operands. NULL for any other instruction. */
char *extensions_aarch64_format(uint32_t word);

/* A comment on what kind an instruction is, for when nothing has its text. It may be empty. */
const char *extensions_aarch64_remark(uint32_t word);
