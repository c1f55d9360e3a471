/*
 * The executable mappings of a process that has joined, which asks for them so that it need not
 * open a file. The kernel's list is read only as far as needed. New libraries lie near its start,
 * so loading many takes linear time.
 */
#pragma once

#include "injected/shared/protocol.h"
#include "os/proc_maps.h"
#include "recording/recording.h"

struct code_list {
	struct recording *recording;
	pid_t pid;
	int maps;	  /* opened early, since the process may forbid it later; or -1 */
	bool is_certain;  /* it is the process's own, so code that it lacks does not exist */
	bool can_query;	  /* the kernel tells of one mapping, so none need be remembered */
	GArray *mappings; /* of struct proc_mapping, sorted: some first ones of the kernel's */
	GStringChunk *paths;
	unsigned small_look_count; /* see moved_code.h */
	GPtrArray *held;	   /* of modules */
};

/* `parent` stands in if the process's own list may not be read. It may be NULL. */
void code_list_init(struct code_list *list, struct recording *recording, pid_t pid,
		    const struct code_list *parent);
void code_list_deinit(struct code_list *list);

/* Opens all files now, before they can change, and completes the process's name. */
void code_list_hold_all(struct code_list *list);

/*
 * The mapping around `address`, until the next call; or NULL. `may_have_changed` if code may have
 * been unmapped since the last.
 */
const struct proc_mapping *code_list_find(struct code_list *list, uint64_t address,
					  bool may_have_changed);

/* Its module, held until the caller lowers the mapping_count. NULL if it has no file. */
struct module *code_list_hold_module(struct code_list *list, const struct proc_mapping *mapping);

/*
 * A file that we cannot open has its symbols and its DWARF in a part that is not mapped. The
 * process can map that, and is asked to once: then this sets `window` and returns true.
 */
bool code_list_want_window(struct code_list *list, const struct proc_mapping *mapping,
			   struct link_window *window);

/* Reads the file of the code at `address`, which the process has mapped from `start` to `end`. */
void code_list_take_window(struct code_list *list, uint64_t address, uint64_t start, uint64_t end);

/* Adds the gap for code that a list that is not certain lacks. `row` is the process's. */
void code_list_report_unknown(const struct code_list *list, uint32_t row);
