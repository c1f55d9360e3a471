/*
 * A low ulimit -v or -d would end the translator, which has reserved far more. Such a limit is
 * held back, and comes into force for the next program, which then runs uncounted.
 */
#pragma once

#include "injected/translator/thread.h"

/* getrlimit(), setrlimit() or prlimit64() */
long limits_change(const struct thread_state *thread, long number, const long given[6]);

bool limits_are_tight(void);

/* Just before a program is run untranslated. */
void limits_apply(void);
