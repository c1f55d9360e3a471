/*
 * Catches a program before its first instruction. A thread of ours traces the one that is about to
 * call exec, or its child if it calls vfork() first, and lets go as soon as that has happened.
 */
#pragma once

#include "link/trace/frozen_threads.h"

struct exec_watch;

typedef void exec_job(void *context, struct frozen_threads *threads);

/* `bell` is an eventfd, which tells when to call exec_watch_serve(). Fails with errno. */
struct exec_watch *exec_watch_new(pid_t pid, pid_t tid, int bell);

bool exec_watch_traces(const struct exec_watch *watch, pid_t tid);
bool exec_watch_is_for(const struct exec_watch *watch, pid_t pid);

/* If the program is waiting, runs `job` on it as its tracer. Returns whether the watch is over. */
bool exec_watch_serve(struct exec_watch *watch, exec_job *job, void *context);

void exec_watch_free(struct exec_watch *watch);
