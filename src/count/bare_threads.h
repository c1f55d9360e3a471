/* The recorder's part in moving threads to bare code and back; see injected/translator/bare.h. */
#pragma once

#include "count/process.h"

/*
 * After counting was switched, and again from time to time. When it has come on, this returns only
 * once the threads count.
 */
void bare_threads_update(struct counted_process *process);
