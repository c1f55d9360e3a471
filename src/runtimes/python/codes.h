/* The code objects of a recording's Python processes, as functions and lines of its profile. */
#pragma once

#include "injected/python/layout.h"
#include "profile/profile.h"

struct python_codes;
struct python_codes *python_codes_new(struct profile *profile);
void python_codes_free(struct python_codes *codes);

/* The content of a string as UTF-8. */
char *python_codes_text(const struct python_bytes *part, const uint8_t *bytes);

/*
 * Returns a number, which is the same for equal code of any process. `contents` holds the parts one
 * after the other, in the sizes that `code` gives.
 */
uint32_t python_codes_add(struct python_codes *codes, unsigned minor,
			  const struct python_code *code, const uint8_t *contents);

/*
 * The location of a frame, or 0 if Python itself would not show it. Number 0 is code that could not
 * be read.
 */
uint32_t python_codes_locate(struct python_codes *codes, uint32_t number, int32_t offset);

/* The location of a wait for the GIL. */
uint32_t python_codes_gil(struct python_codes *codes);
