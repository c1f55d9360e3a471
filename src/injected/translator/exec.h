/* Runs another program in a new translator, or natively with a warning if it cannot be translated.
 */
#pragma once

#include "injected/translator/thread.h"

void exec_start(const char *translator_path);

/* The arguments are those of execveat(). Returns only with an error. */
long exec_program(struct thread_state *thread, const long arguments[6]);
