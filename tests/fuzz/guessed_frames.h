/* Asks a frame guesser all its questions. Rules differ by processor, so none is passed on. */
#pragma once

#include "symbols/image_file.h"

/* `start` and `end` bound the code. Returns whether there is a rule for `address`. */
typedef bool frame_guesser(const struct image_file *file, uint64_t start, uint64_t end,
			   uint64_t address, bool is_return);

/* For the host's code. */
frame_guesser guess_frame;

frame_guesser aarch64_guess_frame;
