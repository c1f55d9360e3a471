/* Cleanup by scope for our own structs, which have no typedef for g_autoptr() to use. */
#pragma once

/* After `struct NAME` and NAME_free() are declared, lets `AUTO(NAME) p = ...` free p by scope. */
#define AUTO_DEFINE(name)                                       \
	static inline void name##_cleanup(struct name **object) \
	{                                                       \
		if (*object)                                    \
			name##_free(*object);                   \
	}

#define AUTO(name) __attribute__((cleanup(name##_cleanup))) struct name *

/* For a struct that lives in the variable itself and is released by NAME_deinit(). */
#define SCOPED(name) __attribute__((cleanup(name##_deinit))) struct name
