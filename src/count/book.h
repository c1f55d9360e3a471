/* What a translator's book has said of its files, traces and counters, checked as it is read. */
#pragma once

#include "injected/translator/layout.h"
#include "link/log_reader.h"
#include "recording/recording.h"

struct known_trace {
	uint64_t offset;
	uint32_t file;
	uint32_t instructions; /* where they start in the book's */
};

struct known_counter {
	uint32_t place;
	uint32_t trace;
	uint32_t target;
	uint32_t parent; /* of a context: the index of another, plus one */
	uint32_t stack;	 /* of a context, once it is known: that of its callers */
	uint8_t kind;
	uint8_t flags;
	uint8_t executed;
	uint8_t extra;
};

/* Counted by reference, since a child of vfork() uses its parent's. */
struct known_book {
	struct recording *recording;
	const struct count_settings *settings;
	unsigned event_slots;
	uint64_t id;
	pid_t pid;
	struct book *shared;
	struct log_reader reader;
	GPtrArray *modules;   /* by file */
	GArray *traces;	      /* by number, and then one that only ends the last */
	GArray *instructions; /* of struct book_instruction */
	GArray *counters;     /* in the order of their places */
};

/* A forked child's starts as a copy of its parent's. */
struct known_book *book_new(struct recording *recording, const struct count_settings *settings,
			    const struct known_book *parent);
struct known_book *book_ref(struct known_book *book);
void book_free(struct known_book *book);

/* Returns the descriptor of its memory for process `pid`, or -1 with errno. */
int book_share(struct known_book *book, uint64_t id, pid_t pid);

void book_read(struct known_book *book);

static inline bool book_has_trace(const struct known_book *book, uint64_t trace)
{
	return trace && trace < book->traces->len - 1;
}

static inline const struct known_trace *book_trace(const struct known_book *book, uint32_t trace)
{
	return &g_array_index(book->traces, struct known_trace, trace);
}

static inline unsigned book_trace_length(const struct known_book *book, uint32_t trace)
{
	return book_trace(book, trace + 1)->instructions - book_trace(book, trace)->instructions;
}

static inline const struct book_instruction *book_instructions(const struct known_book *book,
							       uint32_t trace)
{
	return &g_array_index(book->instructions, struct book_instruction,
			      book_trace(book, trace)->instructions);
}

/* The location of an instruction of a trace. */
uint32_t book_location(const struct known_book *book, uint32_t trace, unsigned index);

/* The counter that a place is part of, or NULL. */
struct known_counter *book_counter_at(const struct known_book *book, uint32_t place);
