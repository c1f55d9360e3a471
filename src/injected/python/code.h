/*
 * Finds what names a code object. Code is freed and its address used again, as are those of its
 * strings, so code is known by a fingerprint of its content and never by where it lies.
 */
#pragma once

#include "injected/python/walk.h"

#define PYTHON_KIND_MASK 7
#define PYTHON_IS_COMPACT 8
#define PYTHON_IS_ASCII 16

PYTHON_INLINE void python_find_string(void *memory, const struct python_layout *layout,
				      uint64_t object, struct python_bytes *text)
{
	uint64_t length = python_word(memory, object, layout->string_length);
	uint64_t state = python_word(memory, object, layout->string_state) >>
			 (layout->string_kind_shift & 31);
	uint32_t width = state & PYTHON_KIND_MASK;
	if (width & (width - 1))
		width = 0;
	text->object = object;
	text->width = width;
	text->size = (length < PYTHON_MAX_CHARACTERS ? length : PYTHON_MAX_CHARACTERS) * width;
	if (!(state & PYTHON_IS_COMPACT))
		text->address = python_word(memory, object, layout->string_other_data);
	else if (state & PYTHON_IS_ASCII)
		text->address = object + layout->string_ascii_data;
	else
		text->address = object + layout->string_other_data;
}

/* Fails if there is no code object. A part that cannot be read has no width. */
PYTHON_INLINE bool python_find_code(void *memory, const struct python_layout *layout,
				    uint64_t address, struct python_code *code)
{
	python_find_string(memory, layout, python_word(memory, address, layout->code_name),
			   &code->parts[PYTHON_NAME]);
	python_find_string(memory, layout, python_word(memory, address, layout->code_file),
			   &code->parts[PYTHON_FILE]);
	struct python_bytes *lines = &code->parts[PYTHON_LINES];
	uint64_t size = 0;
	lines->object = python_word(memory, address, layout->code_lines);
	lines->address = lines->object + layout->bytes_data;
	lines->width = python_read(memory, lines->object + layout->bytes_size, &size, sizeof(size));
	lines->size = size < PYTHON_MAX_LINES_SIZE ? size : PYTHON_MAX_LINES_SIZE;
	return code->parts[PYTHON_NAME].object && code->parts[PYTHON_FILE].object &&
	       lines->object &&
	       python_read(memory, address + layout->code_first_line, &code->first_line,
			   sizeof(code->first_line));
}

PYTHON_INLINE uint64_t python_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0xbf58476d1ce4e5b9);
	return hash ^ hash >> 32;
}

/* 0 if the bytes cannot be read. */
PYTHON_INLINE uint64_t python_mix_window(void *memory, struct python_walk *walk, uint64_t hash,
					 uint64_t address, uint64_t size)
{
	for (size_t i = 0; i < sizeof(walk->window) / sizeof(*walk->window); i++)
		walk->window[i] = 0;
	/* Keeps the bound where BPF's verifier can see it. */
	__asm__ volatile("" : "+r"(size));
	if (size > sizeof(walk->window))
		size = sizeof(walk->window);
	if (!hash || !python_read(memory, address, walk->window, size))
		return 0;
	for (size_t i = 0; i < sizeof(walk->window) / sizeof(*walk->window); i++)
		hash = python_mix(hash, walk->window[i]);
	return hash | 1;
}

/* Adds the size of a part and both of its ends, which for most is all of it. */
PYTHON_INLINE uint64_t python_mix_part(void *memory, struct python_walk *walk, uint64_t hash,
				       const struct python_bytes *part)
{
	if (!hash || !part->width)
		return 0;
	hash = python_mix_window(memory, walk, python_mix(hash, part->size) | 1, part->address,
				 part->size);
	return part->size <= sizeof(walk->window)
		       ? hash
		       : python_mix_window(memory, walk, hash,
					   part->address + part->size - sizeof(walk->window),
					   sizeof(walk->window));
}

/* 0 if some of it cannot be read. Only the window of `walk` is used. */
PYTHON_INLINE uint64_t python_fingerprint(void *memory, struct python_walk *walk,
					  const struct python_code *code)
{
	uint64_t hash = (uint64_t)code->first_line << 32 | 1;
	hash = python_mix_part(memory, walk, hash, &code->parts[PYTHON_NAME]);
	hash = python_mix_part(memory, walk, hash, &code->parts[PYTHON_FILE]);
	return python_mix_part(memory, walk, hash, &code->parts[PYTHON_LINES]);
}
