/*
 * Names the methods that Java's HotSpot interprets, which have no code of their own. Its library
 * describes the layout of its structures, for debuggers.
 */
#pragma once

#include "target/address_space.h"

/* Where an interpreted frame has its method, from the frame pointer. */
#define HOTSPOT_METHOD_SLOT (-24)

struct hotspot;

/* Never NULL. g_free() frees it. */
struct hotspot *hotspot_new(struct modules *modules, const struct address_space *space,
			    uint32_t tid);

/* "java.lang.String.length", or NULL if that is no method or the process has gone. */
char *hotspot_name_method(const struct hotspot *hotspot, uint32_t tid, uint64_t method);
