/* The requests that programs make through valgrind/callgrind.h. */
#pragma once

#include "injected/translator/thread.h"

/* rax points to the request and its arguments, and rdx holds the default answer. */
void client_requests_answer(struct thread_state *thread);
