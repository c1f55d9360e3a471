/* The second half of explaining resident memory: takes the live blocks out of the other parts. */
#pragma once

#include "heap/resident_map.h"

/* From every block. Adds to `pinned`, by row, the free bytes of the pages that blocks keep. */
void resident_blocks_count(struct resident_map *map, struct block_reader *reader, int64_t *pinned);

/* From the blocks that were sampled. */
void resident_blocks_estimate(struct resident_map *map, struct block_reader *reader);
