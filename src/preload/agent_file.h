/*
 * The agent as a file that the loader can preload. It is carried inside tally, and left in the
 * user's temporary folder for good: a descendant may run a program long after the recorder is gone.
 */
#pragma once

#include <glib.h>

char *agent_file_provide(GError **error);
