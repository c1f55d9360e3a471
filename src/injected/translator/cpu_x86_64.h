/* The processor's state beyond the general registers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define XSAVE_ALIGNMENT 64
#define XSAVE_LEGACY_SIZE 512
#define XSAVE_HEADER_SIZE 64

/* Before the program runs. `capabilities` is AT_HWCAP2. */
void cpu_start(uint64_t capabilities);

/* Whether these need no system call. */
bool cpu_can_write_bases(void);
uint64_t cpu_read_fs(void);
void cpu_write_gs(uint64_t base);

/*
 * With the lock held. Our own code leaves the program's vector registers and thread pointer in
 * place. Zydis, and the C library behind it, must run between these two.
 */
uint64_t cpu_enter_library(void);
void cpu_leave_library(uint64_t programs_fs);

void cpu_save_state(void *area, uint64_t features);
void cpu_restore_state(const void *area, uint64_t features);

/* As the kernel does for a signal handler. */
void cpu_reset_state(void);
