/* The agents of a recording: gets one into the command, answers them, and follows their processes.
 */
#pragma once

#include "link/agent_process.h"
#include "link/link.h"
#include "link/patch/patch_plans.h"

/* For a front-end that writes files of its own. */
struct agents_observer {
	void *context;
	bool (*wants)(void *context, pid_t pid); /* whether a new process is to be recorded */
	/* The process called igprof_dump_now(), and waits. The profile is up to date. */
	void (*dump)(void *context, const struct agent_process *process, const char *destination);
};

/* What an engine does for its agents. The log of `process` has just been read. */
struct agents_listener {
	void *context;
	/* For the requests from REQUEST_UNTOUCHED on. The process waits until this returns. */
	void (*serve)(void *context, struct agent_process *process, struct link_message *message);
	/* The last call for each process, whether it has ended or the recording has. */
	void (*finish)(void *context, struct agent_process *process);
	const struct agents_observer *observer; /* may be NULL */
	/* The first call for each process, before its agent counts anything. May be NULL. */
	void (*begin)(void *context, struct agent_process *process);
	/*
	 * For an engine that follows the recording's tasks itself, and has agents in only some. It
	 * brings them up to now. Its agents then follow an exec only into the program that they are
	 * in. NULL if the agents are all that tells of processes.
	 */
	void (*update_tasks)(void *context);
};

/* Either a command or processes that run already. */
struct agents_targets {
	const char *program;
	pid_t child; /* that is about to run it */
	const GArray *pids;
	bool with_descendants;
	GArray *named_functions; /* of --allocator; may be NULL */
};

struct agents {
	struct recording *recording;
	struct agent_settings settings;
	struct agents_listener listener;
	GPtrArray *processes;
	char **variables; /* for the command's environment */
	struct link link; /* whose `events` is readable when agents_serve() has work */

	char *path; /* of the preloaded agent; NULL after attaching */
	GArray *named_functions;
	struct patch_plans plans;
	GPtrArray *awaited_execs;
	GArray *attached;     /* of pid_t, from which to detach */
	GHashTable *verdicts; /* on programs, by name */
	size_t joined_count;
	/* The timers' time that is in no sample, summed over the finished processes. */
	int64_t own_time;
	int64_t blocked_time;
	int64_t skipped_time;
	int64_t cpu_time; /* all of theirs, as far as we saw it; only without a census */
	int64_t sampled_time;
};

/* Whether we run under another recorder, whose agent enters every program that we start. */
bool agents_are_inherited(void);

/* Needs agents_start(), and a free whether that fails or not. */
struct agents *agents_new(struct recording *recording, const struct agent_settings *settings,
			  const struct agents_listener *listener);

/* Fails at once if the agent can do nothing in the program, or cannot attach. */
bool agents_start(struct agents *agents, const struct agents_targets *targets, GError **error);
void agents_free(struct agents *agents);

/* Answers the requests that have come, and finishes the processes that have ended. */
void agents_serve(struct agents *agents);

/* For one that has ended, or gone on to another program. */
void agents_finish(struct agents *agents, struct agent_process *process);

/* Returns whether any runs Python, whose short threads need a call every few milliseconds. */
bool agents_name_python_threads(struct agents *agents);

/* Finishes all. Those that still run are left alone from now on. */
void agents_stop(struct agents *agents);

/* What we know of a process that we have entered ourselves. */
struct admission {
	struct link_range agent;
	bool is_at_exec;
	int64_t inherited_bytes;
	enum hidden_allocator hidden_allocator;
};

/* Makes the asker one of `processes`. NULL if it is left alone, and then the reply has no memory.
 */
struct agent_process *agents_admit(struct agents *agents, struct link_message *message,
				   const struct admission *admission);
