/* The control panel's side of a daemon. The daemon is a process of its own, and outlives the
 * viewer. */
#pragma once

#include "os/error.h"
#include "text/json.h"

/* {"folder", "settings", and "status" as from `tally ctl status`, or "trouble"} */
json_t *control_describe(const char *folder);

/* `order` is JSON: {"action": "start", "stop", "shutdown" or "set", "settings": {KEY: [TEXT]}}. */
bool control_obey(const char *folder, const char *order, GError **error);
