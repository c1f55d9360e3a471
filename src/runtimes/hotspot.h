/*
 * Names the methods that Java's HotSpot interprets, which have no code of their own. Its library
 * describes the layout of its structures, for debuggers.
 */
#pragma once

#include "symbols/image_file.h"

/* Where an interpreted frame has its method, from the frame pointer. */
#define HOTSPOT_METHOD_SLOT (-24)

struct hotspot;

#define HOTSPOT_LIBRARY "/libjvm.so"

/* `file` is that library, mapped `bias` above its addresses, or NULL. g_free() frees the result. */
struct hotspot *hotspot_new(const struct image_file *file, uint64_t bias, uint32_t tid);

/* "java.lang.String.length", or NULL if that is no method or the process has gone. */
char *hotspot_name_method(const struct hotspot *hotspot, uint32_t tid, uint64_t method);
