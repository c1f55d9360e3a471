/* One process that has an agent: the memory that it shares with us, and what its log has defined.
 */
#pragma once

#include "injected/agent/layout.h"
#include "link/agent_python.h"
#include "link/code_list.h"
#include "link/generated_sites.h"
#include "link/log_reader.h"
#include "link/pools.h"
#include "recording/recording.h"

/* Why it is known from the start that its allocator cannot be hooked. */
enum hidden_allocator {
	ALLOCATOR_IS_NOT_HIDDEN,
	ALLOCATOR_IS_STRIPPED,
	ALLOCATOR_IS_GOS,
};

struct agent_process {
	struct recording *recording;
	pid_t pid;
	uint32_t row;	 /* in the profile */
	pid_t inner_pid; /* in its own namespace, as its threads' ids are */
	bool has_ended;
	bool has_unlogged_threads;
	bool is_mapped; /* its agent is the freestanding one */
	enum hidden_allocator hidden_allocator;
	uint32_t area_attempts;
	uint64_t sample_bytes;
	int64_t inherited_bytes; /* the private mappings that a fork began with */
	int64_t admitted_at;
	struct link_range agent; /* its code and variables; the agent tells, unless this is set */
	void *engine_state;
	/* The row that the engine has for a thread, or 0. NULL if it makes none. */
	uint32_t (*find_thread)(void *engine_state, const struct agent_process *process,
				uint32_t inner_tid);
	GHashTable *tick_windows; /* those that are open, by thread; may be NULL */
	int64_t first_cpu_time;	  /* as it joined */
	int64_t last_cpu_time;
	int64_t sampled_time;
	int64_t skipped_time; /* in windows that got no stack */

	/* The process can write all of this memory, so sizes are kept on our side. */
	struct agent_memory *memory;
	struct pool_part part;
	uint32_t row_capacity;
	struct log_reader log;
	struct agent_python python;
	struct generated_sites generated;

	/* By their numbers in the log. Each refers only to those that exist. */
	GArray *files;
	GArray *sites;
	GArray *nodes;
	GArray *thread_rows;	 /* of uint32_t */
	GArray *rows;		 /* of struct agent_row_record */
	GArray *block_tables;	 /* of struct agent_block_table_record, from 0 */
	GArray *threads;	 /* in no such order: some are known before the log has them */
	GHashTable *early_names; /* by tid, of threads that were named before they were known */
};

/* How many rows a process gets, and the memory that its tables then take. */
uint32_t agent_process_choose_rows(pid_t pid);
size_t agent_process_memory_size(uint32_t rows);

/* Takes over `part`, which has that size. NULL, with errno, on failure. */
struct agent_process *agent_process_new(struct recording *recording, pid_t pid,
					const struct agent_settings *settings, uint32_t rows,
					struct pool_part part);
void agent_process_free(struct agent_process *process);

/* The resident memory that the agent has added to it. */
int64_t agent_process_count_own_bytes(const struct agent_process *process);

/* Tells of a gap in this process, and returns its row. */
uint32_t agent_process_gap(const struct agent_process *process, enum gap_kind kind,
			   const char *reason);

/* Takes over the hold on `module`, and returns the number by which the log knows its file. */
uint32_t agent_process_add_file(struct agent_process *process, struct module *module,
				enum agent_file_role role);

void agent_process_read_log(struct agent_process *process);

/* All zeros if the agent has not defined that site. */
struct agent_rule agent_process_rule(struct agent_process *process, uint64_t number);

/* The thread's row in the profile, or 0. */
uint32_t agent_process_thread(const struct agent_process *process, uint32_t number);

/* The row of a thread that we see from outside, by our id for it. The log may not have it yet. */
uint32_t agent_process_get_thread(struct agent_process *process, uint32_t tid);

/* Threads often get their names after they start. */
void agent_process_update_names(struct agent_process *process);
void agent_process_name_python_threads(struct agent_process *process,
				       enum python_names_occasion occasion);

/* The stack without the agent's own frames. `node` may be any number. */
uint32_t agent_process_stack(struct agent_process *process, uint32_t node, bool *is_cut);

/* The same, with the names that generated code had at a monotonic time. */
uint32_t agent_process_stack_at(struct agent_process *process, uint32_t node, int64_t time,
				bool *is_cut);

/* The node of the allocator's caller: above any operator new. Needs the locations' names. */
uint32_t agent_process_caller(const struct agent_process *process, uint32_t node);

bool agent_process_is_in_loader(const struct agent_process *process, uint32_t node);

/* The row that holds the stack and the owner of row `number`: itself, or its subject. */
const struct agent_row_record *agent_process_origin(const struct agent_process *process,
						    uint32_t number);
