/* The Python interpreter of a process that has an agent, and the code that its log defines. */
#pragma once

#include "injected/agent/layout.h"
#include "link/code_list.h"

struct agent_python {
	struct live_python *live; /* or NULL */
	GByteArray *bytes;	  /* of the code that is to be defined next */
	GArray *codes;		  /* for each of the log's, its number in python_codes */
};

void agent_python_init(struct agent_python *python);
void agent_python_deinit(struct agent_python *python);

/* Tells the agent if the mapping holds an interpreter, and it has none. */
void agent_python_consider(struct agent_python *python, struct agent_memory *memory,
			   struct code_list *code, const struct proc_mapping *mapping);

/* These take records of the log, and fail if those make no sense. */
bool agent_python_add_bytes(struct agent_python *python, const struct agent_bytes_record *record);
bool agent_python_add_code(struct agent_python *python, struct recording *recording,
			   const struct agent_python_code_record *record);
bool agent_python_locate(const struct agent_python *python, struct recording *recording,
			 const struct agent_site_record *record, uint32_t *location);

/* Adds the gaps of the process in `row`. */
void agent_python_conclude(struct agent_python *python, const struct agent_memory *memory,
			   struct recording *recording, uint32_t row);
