/*
 * Takes apart the lines that `perf script` prints. Which fields there are depends on its -F option
 * and on the recording, and nothing is quoted, so fields are known by their shape.
 */
#pragma once

#include "text/span.h"

/* COMM [PID/]TID [CPU] TIME: PERIOD EVENT: REST, where any field may be missing. */
struct perf_heading {
	struct span comm;
	struct span event;
	struct span rest; /* the only frame, or a tracepoint's arguments */
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;	/* as in struct sample */
	int64_t time;	/* microseconds, or -1 */
	int64_t period; /* or -1 */
};

/* ADDRESS SYMBOL+OFFSET (IMAGE), where the image may be "inlined". */
struct perf_frame {
	uint64_t address;
	struct span symbol;
	struct span image;
	struct span source; /* from the next line, with -F +srcline */
	uint32_t line;
	bool inlined;
};

/* Returns false unless there is a time, or a thread and an event: it may be something else. */
bool perf_parse_heading(struct span line, struct perf_heading *heading);

/*
 * Whether `line` is a comment, source code or a record that is no sample. A thread's name may start
 * as those do, so this also looks at the text that follows.
 */
bool perf_is_aside(struct span line, struct span following);

/* A sample with neither a time nor a call chain, known by the width of its address. */
bool perf_parse_bare_sample(struct span line, struct perf_heading *heading);

bool perf_parse_frame(struct span line, struct perf_frame *frame);

/* The frame in a heading's `rest`. */
bool perf_parse_only_frame(struct span rest, struct perf_frame *frame);

/* Drops the registers and machine code that may follow a sample's last frame. */
struct span perf_without_trailers(struct span line);

/* Adds a "FILE:LINE" or "IMAGE[ADDRESS]" line to the frame before it. */
bool perf_parse_source(struct span line, struct perf_frame *frame);
