/* Runs another program in a new translator, or natively with a warning if it cannot be translated.
 */
#pragma once

#include "injected/translator/thread.h"

/* execve() or execveat(). Returns only with an error. */
long exec_program(struct thread_state *thread, long number, const long given[6]);
