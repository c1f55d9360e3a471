/*
 * Tells who ended a wait. In an interrupt the running thread is a bystander, and the kernel's
 * frames say whose work that is. What is not recorded gets one frame with its name, in a thread of
 * that name.
 */
#pragma once

#include "record/stack_walker.h"
#include "record/wakers.h"

struct wake_sources;
struct wake_sources *wake_sources_new(struct recording *recording, struct stack_walker *walker);
void wake_sources_free(struct wake_sources *sources);

/* `thread` is the one that was running, or NULL if it is not recorded or has ended. */
struct waker wake_sources_identify(struct wake_sources *sources, struct live_thread *thread,
				   struct captured_sample *wake, enum cut_reason *cut);
