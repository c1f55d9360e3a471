/* The viewer as one file that needs no server: its code, and the answers to its usual questions. */
#pragma once

#include <stdio.h>

#include "viewer/session.h"

/* Where the session's search reaches nowhere, the page has neither source text nor assembly. */
bool offline_write(struct viewer_session *session, FILE *out, GError **error);
