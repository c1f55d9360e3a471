/* Talks to the daemon of a folder. */
#pragma once

#include "os/error.h"
#include "text/json.h"

/*
 * Returns the reply. The code of the error is ESRCH if no daemon runs there; "reset" and "save"
 * work even so. The argument of "save" is a path, and that of "set" comes from settings_quote().
 */
char *client_ask(const char *folder, const char *verb, const char *argument, GError **error);

json_t *client_ask_status(const char *folder, GError **error);

/* Whether `name` can be that of saved data. */
bool client_check_name(const char *name, GError **error);
