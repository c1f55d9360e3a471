/* Which URL leads to what. */
#pragma once

#include "viewer/http.h"

/* Its context is a struct scene. */
http_handler routes_handle;
