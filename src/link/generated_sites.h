/*
 * The recorder's end of injected/agent/generated_code.h. It names an agent's sites in generated
 * code from the runtime's own file, and lists those on whose addresses other code has been put.
 */
#pragma once

#include "injected/agent/layout.h"
#include "recording/tasks.h"

struct generated_sites {
	struct tasks *tasks;
	pid_t pid;
	struct agent_name_file *shared;
	GTree *watched;	    /* the addresses for which the agent has sites; NULL until the first */
	GArray *replaced;   /* those of which it has yet to be told */
	size_t entry_count; /* of the table of names, that have been compared with `watched` */
	int announced_fd;   /* our own for the file that `shared` describes, or -1 */
	uint32_t mapping_count;
};

void generated_sites_init(struct generated_sites *sites, struct tasks *tasks, pid_t pid,
			  struct agent_name_file *shared);
void generated_sites_deinit(struct generated_sites *sites);

/* A stack has passed through a mapping without a file. The process waits. */
void generated_sites_note_mapping(struct generated_sites *sites);

/* The agent has a site at `pc`, which has just been located. */
void generated_sites_watch(struct generated_sites *sites, uint64_t pc);

/* These give the location at a monotonic time, or 0. */
uint32_t generated_sites_locate(struct generated_sites *sites, uint64_t pc, bool is_return,
				int64_t time);
uint32_t generated_sites_locate_method(struct generated_sites *sites, uint64_t method,
				       int64_t time);

struct agent_rule generated_sites_rule(struct generated_sites *sites, uint64_t pc, bool is_return);

/* Reads what the runtime has written, and lets the agent know how far. */
void generated_sites_catch_up(struct generated_sites *sites);

/* Answers REQUEST_REPLACED. */
void generated_sites_take_replaced(struct generated_sites *sites, struct link_reply *reply);
