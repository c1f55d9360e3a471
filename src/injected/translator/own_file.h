/* Runs the translator's own file, which a sandbox may have put out of reach, or its libraries. */
#pragma once

#include "injected/translator/thread.h"

void own_file_start(const char *path);

bool own_file_has_libraries(void);
bool own_file_has_loader(const char *path);

/* Returns only with an error. */
long own_file_run(struct thread_state *thread, const char **arguments, const char **variables);
