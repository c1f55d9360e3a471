/* Tells the user why a command waits for debuginfod servers. */
#pragma once

#include "symbols/debug_servers.h"

/* On a terminal it keeps a status line, and otherwise it says once that it waits. */
debug_servers_listener downloads_show;
