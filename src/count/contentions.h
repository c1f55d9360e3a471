/* Adds up a process's contended accesses by object, and enters them into the profile. */
#pragma once

#include "count/process.h"
#include "count/shared_lines.h"

struct contentions;
struct contentions *contentions_new(struct counted_process *process);
void contentions_free(struct contentions *contentions);

/* These help to name stacks, and the variables on them. */
void contentions_add_thread(struct contentions *contentions, uint32_t tid, uint32_t row);
void contentions_add_frame(struct contentions *contentions, struct open_frame frame);

contention_taker contentions_take;

void contentions_clear(struct contentions *contentions);
void contentions_store(struct contentions *contentions);
