/* What a translator's log has said of its files, traces and counters, checked as it is read. */
#pragma once

#include "injected/translator/layout.h"
#include "link/log_reader.h"
#include "link/pools.h"
#include "recording/recording.h"

struct known_trace {
	uint64_t offset;
	uint32_t file : 30;
	uint32_t is_generated : 1; /* and has been located by the names of its time */
	uint32_t is_unlocated : 1; /* it is bare, and no cost has needed its name so far */
	uint32_t instructions;	   /* where they start in the log's */
	uint32_t whole_function;   /* a location that contexts need again and again, once known */
	uint32_t last_ending;	   /* of a batch of costs; 0 between uses */
};

struct known_counter {
	uint32_t place;
	uint32_t trace;
	uint32_t target;
	uint32_t parent; /* the index of another, plus one */
	union {
		struct {
			uint32_t callers, stack; /* of a context, once they are known */
		};
		int64_t passed; /* runs that others have counted for it; 0 between uses */
	} __attribute__((packed));
	uint8_t kind : 4;
	uint8_t flags : 4;
	union {
		bool has_new_stack; /* of a context: the profile did not have its callers */
		uint8_t callee_length;
	};
	uint8_t executed;
	uint8_t extra;
};

/* The end of a thread whose area is kept, or the start of another in that. */
struct thread_change {
	struct count_thread_record record;
	GArray *readings; /* NULL for a start */
};

/* Counted by reference, since a child of vfork() uses its parent's. */
struct known_log {
	struct recording *recording;
	const struct count_settings *settings;
	unsigned event_slots;
	uint64_t id;
	pid_t owner; /* the process that joined with it */
	struct count_log *shared;
	struct pool_part part;
	bool may_be_written; /* after we have finished with it */
	struct log_reader reader;
	GPtrArray *modules;	 /* by file */
	GArray *traces;		 /* by number, and then one that only ends the last */
	GArray *instructions;	 /* of struct count_instruction */
	GArray *locations;	 /* of each of those, or 0 until it is needed */
	int64_t names_read_at;	 /* at the translator's request */
	bool has_nameless_code;	 /* the translator has met some while there was no file of names */
	GArray *counters;	 /* in the order of their places */
	GArray *counters_before; /* for each block of an area, how many start before it */
	GQueue thread_changes;	 /* that its owner has yet to take */
	GArray *mappings; /* of struct mapping: where the modules have been, under --sharing */
};

/* A forked child's starts as a copy of its parent's. */
struct known_log *count_log_new(struct recording *recording, const struct count_settings *settings,
				const struct known_log *parent);
struct known_log *count_log_ref(struct known_log *log);
void count_log_free(struct known_log *log);

/* Takes over `part` as its memory. Fails with errno. */
bool count_log_share(struct known_log *log, uint64_t id, struct pool_part part);

/* Takes over the hold on `module`, and returns the number by which the log knows its file. */
uint32_t count_log_add_file(struct known_log *log, struct module *module);

void count_log_read(struct known_log *log);

void thread_change_free(struct thread_change *change);

static inline bool count_log_has_trace(const struct known_log *log, uint64_t trace)
{
	return trace && trace < log->traces->len - 1;
}

static inline struct known_trace *count_log_trace(const struct known_log *log, uint32_t trace)
{
	return &g_array_index(log->traces, struct known_trace, trace);
}

static inline unsigned count_log_trace_length(const struct known_log *log, uint32_t trace)
{
	return count_log_trace(log, trace + 1)->instructions -
	       count_log_trace(log, trace)->instructions;
}

static inline const struct count_instruction *count_log_instructions(const struct known_log *log,
								     uint32_t trace)
{
	return &g_array_index(log->instructions, struct count_instruction,
			      count_log_trace(log, trace)->instructions);
}

/* The location of an instruction of a trace. */
uint32_t count_log_location(const struct known_log *log, uint32_t trace, unsigned index);

static inline struct known_counter *count_log_counter(const struct known_log *log, size_t index)
{
	return &g_array_index(log->counters, struct known_counter, index);
}

static inline struct known_counter *count_log_parent(const struct known_log *log,
						     const struct known_counter *counter)
{
	return counter->parent ? count_log_counter(log, counter->parent - 1) : NULL;
}

/* The counter that a place is part of, or NULL. */
struct known_counter *count_log_counter_at(struct known_log *log, uint32_t place);
