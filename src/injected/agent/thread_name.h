/* Threads' names. The recorder also looks them up, but a thread may have ended by then. */
#pragma once

void thread_name_log(int tid, const char *name);
