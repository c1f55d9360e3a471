/* Sets up the process of a recorder. A command that it launches must be forked before. */
#pragma once

#include "os/error.h"

/* Raises limits, and turns the signals of failed writes into errors. */
bool own_process_prepare(GError **error);

/* For a recorder with many large arrays that grow: in the heap, each would leave holes behind. */
void own_process_return_freed_memory(void);

/* Blocks the signals of a list that ends in 0. Returns a signalfd for them, or -1. */
int own_process_take_signals(const int *numbers, GError **error);

/* Where it is allowed, this keeps a busy machine from starving the calling thread. */
void own_process_favour_draining(void);

/*
 * From Linux 6.12, a thread that asks for short turns on a busy CPU gets them sooner. This needs no
 * privilege, and the threads that it starts inherit it until the call above.
 */
void own_process_wake_promptly(void);

/* Otherwise a profile could become descriptor 2, and our messages would land in it. */
void own_process_reserve_descriptors(void);
