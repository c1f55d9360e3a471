/* The stacks of the translator's calling contexts. */
#pragma once

#include "count/log.h"

struct contexts;
struct contexts *contexts_new(struct recording *recording);
void contexts_free(struct contexts *contexts);

/* After reading a log: waits for the names of the traces' first instructions. */
void contexts_prepare(struct contexts *contexts);

/* The call sites that lead to the context, and then its function as a whole. */
uint32_t contexts_stack(struct contexts *contexts, struct known_log *log,
			struct known_counter *context);
