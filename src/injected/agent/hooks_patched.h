/* The handlers of patch_layout.h. */
#pragma once

#include "injected/agent/patch_layout.h"
#include "injected/agent/saved_registers.h"

#define PATCHED_PARAMETERS \
	uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, const struct patch *patch

uint64_t patched_malloc(PATCHED_PARAMETERS);
uint64_t patched_free(PATCHED_PARAMETERS);
uint64_t patched_glibc_malloc(PATCHED_PARAMETERS);
uint64_t patched_glibc_free(PATCHED_PARAMETERS);
uint64_t patched_python_malloc(PATCHED_PARAMETERS);
uint64_t patched_python_free(PATCHED_PARAMETERS);
uint64_t patched_calloc(PATCHED_PARAMETERS);
uint64_t patched_realloc(PATCHED_PARAMETERS);
uint64_t patched_any_shape(PATCHED_PARAMETERS);
uint64_t patched_throwing(PATCHED_PARAMETERS);
uint64_t patched_rounding(PATCHED_PARAMETERS);

/* Each of these is called by the entry of the same name. */
void patched_careful(struct saved_registers *registers, const struct patch *patch,
		     const uint64_t *frame);
void patched_system_call(struct saved_registers *registers, uint64_t place);
void patched_child(void);

void patched_careful_entry(void);
void patched_system_call_entry(void);
void patched_child_entry(void);
