/* How the recorder starts the translator in place of a command. */
#pragma once

#include "link/link.h"
#include "recording/engine.h"

/* Sets the engine's launcher and environment. Fails if the program cannot be translated. */
bool launcher_prepare(struct engine *engine, const struct link *link, const char *program,
		      GError **error);
