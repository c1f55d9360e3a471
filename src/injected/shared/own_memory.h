/*
 * Our tables in the target. They are large and sparse, so they stay out of core dumps, huge pages
 * and the program's mlockall().
 */
#pragma once

#include <stddef.h>

#include "injected/shared/protocol.h"

/* Zeros, at `hint` if that is free. NULL on failure, as for all below. */
void *own_memory_map(uint64_t hint, size_t size);

/* Makes whole pages that are mapped already count as ours. */
void own_memory_adopt(uint64_t start, uint64_t end);

/* One page of a shared file. */
void *own_memory_map_page(int fd, uint64_t offset);

/* Grows such a page to `size`, at `address` unless that is 0. The page is gone either way. */
void *own_memory_grow(void *page, size_t size, uint64_t address);

/* Maps the page that lies `distance` further on in the file of `page`, without a descriptor. */
void *own_memory_reach(void *page, uint64_t distance);

/* To be told when the kernel starts to lock each new mapping. */
void own_memory_expect_locking(void);
