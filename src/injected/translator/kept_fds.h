/* For the program, the descriptors that we keep for later programs are not open. */
#pragma once

#include "injected/translator/thread.h"

/* close(), close_range(), dup2() or dup3() */
long kept_fds_spare(struct thread_state *thread, long number, const long arguments[6]);
