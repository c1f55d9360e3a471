/*
 * A greenlet runs on its thread's own stack, below the call that started it. What lies above that
 * call is overwritten by other greenlets, so its stack ends there.
 */
#pragma once

#include "injected/python/layout.h"
#include "symbols/image_file.h"

/* The function in which each greenlet begins. Empty unless the file is that module's. */
struct python_range greenlet_find_start(const struct image_file *file);
