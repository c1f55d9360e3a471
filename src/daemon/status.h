/* What a daemon says of itself. The events are read from the running session, not from settings. */
#pragma once

#include "daemon/daemon.h"

/* Since the last change of settings, reset or save. */
struct daemon_totals status_totals(const struct daemon *daemon);

/* A few words: "recording cpu-clock at 49 Hz on the whole machine". */
char *status_summarize(const struct daemon *daemon);

/* Its members are listed in docs/json.md. */
char *status_as_json(const struct daemon *daemon);
