/* The memory of a small interpreter, made by hand in each version's layout. */
#pragma once

#include "runtimes/python/reader.h"

/* Each version with a layout of its own, and last a free-threaded build. */
#define SPECIMEN_KINDS 7
#define SPECIMEN_ADDRESS 0x10000
#define SPECIMEN_THREAD_ID (SPECIMEN_ADDRESS + 56)
#define SPECIMEN_FIRST_TID 70
#define SPECIMEN_FILE "shop.py"
#define SPECIMEN_FRAMES 3
#define SPECIMEN_THREADS 2

/* From the innermost on. Frame N is on the line 10 * (N + 1) + 1. */
extern const char *const specimen_functions[SPECIMEN_FRAMES];
/* Their ids count up from the first. */
extern const char *const specimen_thread_names[SPECIMEN_THREADS];

struct python_runtime python_specimen_runtime(unsigned kind);
GByteArray *python_specimen_new(unsigned kind);

/* Reads `bytes` as if they lay at SPECIMEN_ADDRESS. */
struct python_memory python_specimen_memory(GByteArray *bytes);
