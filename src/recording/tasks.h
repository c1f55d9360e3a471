/*
 * The living processes and threads of a recording, kept up to date from events in the order of
 * their times, and their rows in the profile. Times are monotonic nanoseconds.
 */
#pragma once

#include "recording/command_watch.h"
#include "recording/live_python.h"
#include "runtimes/jit_code.h"

struct live_process {
	uint32_t pid;
	uint32_t row;	     /* 0 until tasks_enter(), if that is awaited; as is a thread's */
	uint32_t parent_row; /* of its nearest ancestor that has one */
	char *name;
	char *program; /* its path, or NULL */
	uint32_t thread_count;
	struct address_space space;
	struct command_watch command;
	int64_t maps_read_at;
	unsigned small_look_count; /* see moved_code.h */
	int64_t started_at;	   /* 0 if we did not see it start */
	struct jit_code *jit; /* NULL until it has generated code, or if nobody reads its names */
	struct live_python *python; /* NULL until it maps one, or if nobody watches for them */
	/* Where our agent lies, whose frames are in no stack. 0 unless waits are read from outside.
	 */
	uint64_t agent_start;
	uint64_t agent_end;
};

static inline bool live_process_is_in_agent(const struct live_process *process, uint64_t address)
{
	return process->agent_start <= address && address < process->agent_end;
}

struct live_thread {
	uint32_t row;
	struct live_process *process;
	uint32_t tid;
	int64_t started_at;
	char *name;	    /* the kernel's */
	uint32_t inner_tid; /* in its own namespace; 0 until that is needed */
};

struct tasks;

/* `start` is the moment that the times of `run` count from. */
struct tasks *tasks_new(struct profile *profile, uint32_t run, int64_t start,
			struct modules *modules);
void tasks_set_start(struct tasks *tasks, int64_t start);
void tasks_free(struct tasks *tasks);

/* From now on the names of generated code are read. Only `runtime`, `warn` and `context` are
 * needed. */
void tasks_follow_jit(struct tasks *tasks, struct jit_settings settings);

/*
 * For a process whose mappings come only once stacks pass through them. It gets the names of the
 * one that it was forked from, if that is not 0, and its map is removed even if no name is needed.
 */
void tasks_prepare_jit(struct tasks *tasks, struct live_process *process, uint32_t forked_from);

/* At the end of a recording, for the processes that still run. */
void tasks_conclude_jit(struct tasks *tasks);

/* `process->python` has just come, or is about to go. */
typedef void python_watcher(void *context, struct live_process *process, bool has_come);

/* Before any process is known. There may be several. */
void tasks_watch_pythons(struct tasks *tasks, python_watcher *watcher, void *context);

/* Reading an interpreter for the first time takes milliseconds. `foresee` is called before that. */
void tasks_foresee_pythons(struct tasks *tasks,
			   void (*foresee)(void *context, const struct map_event *event),
			   void *context);

struct tasks_watcher {
	void *context;
	/* A process has mapped code, or has been forked with it. */
	void (*map)(void *context, struct live_process *process, const struct mapping *mapping);
};

/* Before any process is known. */
void tasks_watch(struct tasks *tasks, struct tasks_watcher watcher);

/*
 * Gives threads their Python names, where a search is due or with `is_last`. Returns whether
 * short-lived threads are to be expected, which only a call within milliseconds would find.
 */
bool tasks_name_python_threads(struct tasks *tasks, bool is_last);

/* On a whole machine, a thread and its process get their rows only once they have a sample. */
void tasks_await_entry(struct tasks *tasks);
bool tasks_is_awaiting_entry(const struct tasks *tasks);
void tasks_enter(struct tasks *tasks, struct live_thread *thread);

/* A thread of no process, for time that belongs to none. */
struct live_thread *tasks_get_stand_in(struct tasks *tasks, const char *name);

/* Learns what /proc tells of a thread whose start we did not see. */
struct live_thread *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid, int64_t time);
struct live_thread *tasks_find(struct tasks *tasks, uint32_t tid);
size_t tasks_process_count(const struct tasks *tasks);
GList *tasks_list_threads(const struct tasks *tasks);	/* their ids */
GList *tasks_list_processes(const struct tasks *tasks); /* of struct live_process */

/* A new thread if `pid` is the parent's, and otherwise a new process. */
void tasks_fork(struct tasks *tasks, uint32_t parent_tid, uint32_t pid, uint32_t tid, int64_t time);
void tasks_exec(struct tasks *tasks, uint32_t pid, const char *name, int64_t time);
void tasks_rename(struct tasks *tasks, uint32_t tid, const char *name);
void tasks_exit(struct tasks *tasks, uint32_t tid, int64_t time);
void tasks_map(struct tasks *tasks, const struct map_event *reported);

/* Stores the command line of a process, if it is still there to be read. Cheap when repeated. */
void tasks_read_command(struct tasks *tasks, struct live_process *process);

/* The same from a copy of its arguments, unless it has a command already. */
void tasks_offer_command(struct tasks *tasks, struct live_process *process, const char *bytes,
			 size_t size);

/* Looks for changed titles, where that is due. */
void tasks_watch_commands(struct tasks *tasks);

/* For an address in no known mapping. Returns false, doing nothing, if it was tried just now. */
bool tasks_reread_maps(struct tasks *tasks, struct live_process *process);

/* After events were lost, forgets every mapping, since any might have been replaced. */
void tasks_forget_maps(struct tasks *tasks);

/* A command as a profile stores it: quoted as for a shell, with its secrets masked. */
char *tasks_quote_command(char *const *words);
