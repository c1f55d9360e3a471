/* The viewer as one file that needs no server: its code, and the answers to its usual questions. */
#pragma once

#include <stdio.h>

#include "viewer/scene.h"

/* Where the scene's search reaches nowhere, the page has neither source text nor assembly. */
bool offline_write(struct scene *scene, FILE *out, GError **error);
