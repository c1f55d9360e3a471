/* What counting needs of the machine's processor. The translator exists only for x86-64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "os/embedded_file.h"

/* Fails, with advice, where nothing can be counted. */
bool count_processor_check(GError **error);

/* The highest level of x86-64 that this machine can present. */
uint32_t count_processor_level(void);

struct embedded_file count_processor_translator(void);
