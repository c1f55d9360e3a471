/* Sees the system calls by which a program confines itself, before the kernel does. */
#pragma once

#include <stdbool.h>

/* Whether the call can put the recorder's socket or our code's file out of the process's reach. */
bool confinement_hides_recorder(long number, const long arguments[6]);

/* Whether it installs a seccomp filter, or enters the strict mode. */
bool confinement_adds_filter(long number, const long arguments[6]);

/* For such a call. */
bool confinement_is_strict(long number, const long arguments[6]);

/*
 * Makes a call that adds a filter, and returns the kernel's result. Any `prepare` runs just before,
 * when system_may_call() already answers for the new filter.
 */
long confinement_add_filter(long number, const long arguments[6], void (*prepare)(void));

/* For `prepare`: runs `function` with only the old filters judging its calls. */
void confinement_before_filter(void (*function)(void));
