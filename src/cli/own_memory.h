/* Tunes the C library's allocator for a recorder, whose CPU time counts against the program. */
#pragma once

/* Comes before any other thread starts, and after the fork of a command. */
void own_memory_prepare(void);
