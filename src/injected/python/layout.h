/*
 * Where a CPython interpreter keeps what a stack is read from. The recorder works this out from the
 * interpreter's file, and tells the kernel's program or the agent.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of frames and markers. The outer ones of a deeper stack are left out, and it counts as cut. */
#define PYTHON_MAX_DEPTH 8192
/* Of interpreters and threads that one search looks at. */
#define PYTHON_MAX_SEARCH 16384
/* Longer ones are cut. */
#define PYTHON_MAX_CHARACTERS 4096
#define PYTHON_MAX_LINES_SIZE (16 << 20)
#define PYTHON_EVALUATOR_PARTS 2
#define PYTHON_GIL_SIZE 208

/* Offsets in bytes, each in the struct that its name starts with. */
struct python_layout {
	uint16_t minor; /* the version is 3.minor */
	uint16_t runtime_interpreters;
	uint16_t runtime_finalizer;
	uint16_t runtime_gil;	  /* up to 3.11 */
	uint16_t interpreter_gil; /* from 3.12, and a pointer */
	uint16_t interpreter_next;
	uint16_t interpreter_threads;
	uint16_t interpreter_modules;
	uint16_t thread_next;
	uint16_t thread_interpreter;
	uint16_t thread_id;
	uint16_t thread_frame; /* in 3.11 and 3.12 it leads to a cframe, which is on the C stack */
	uint16_t cframe_frame;
	uint16_t cframe_previous; /* 0 if there are none */
	uint16_t frame_previous;
	uint16_t frame_code;
	uint16_t frame_instruction; /* an index up to 3.10, and then a pointer */
	uint16_t frame_owner;	    /* in 3.11, whether C code called the frame */
	uint16_t frame_copy;	    /* which copy of the bytecode it runs; 0 if there is only one */
	uint16_t code_copies;
	uint16_t code_bytecode;
	uint16_t code_first_line;
	uint16_t code_name;
	uint16_t code_file;
	uint16_t code_lines;
	uint16_t object_type;
	uint16_t bytes_size;
	uint16_t bytes_data;
	uint16_t string_length;
	uint16_t string_state;
	uint16_t string_kind_shift;
	uint16_t string_ascii_data;
	uint16_t string_other_data;
};

struct python_range {
	uint64_t start;
	uint64_t end;
};

/* One interpreter, with the addresses of a process or of its file. */
struct python_runtime {
	uint64_t address; /* of _PyRuntime; 0 if there is none */
	struct python_layout layout;
	struct python_range code;
	struct python_range evaluator[PYTHON_EVALUATOR_PARTS]; /* the function that runs bytecode */
	uint64_t allocators[2]; /* the PyMemAllocatorEx behind PyMem_Malloc() and PyObject_Malloc()
				 */
};

enum python_frame_flags {
	PYTHON_VOIDS_EARLIER = 1 << 0, /* those were half set up */
};

/*
 * A stack is a list of these from the innermost on. One call of the evaluator runs several frames.
 * From 3.11 on, a marker ends each such run: an address in that call's frame on the C stack.
 */
struct python_frame {
	uint64_t code;	      /* 0 if this is only a marker */
	uint64_t marker;      /* or 0 */
	uint64_t fingerprint; /* of the code; 0 if some of it was not in memory */
	int32_t offset;	      /* in the bytecode; negative before the first instruction */
	uint32_t flags;
};

enum python_status {
	PYTHON_GOES_ON,
	PYTHON_IS_WHOLE,
	PYTHON_IS_BROKEN,
};

struct python_stack {
	const struct python_frame *frames;
	size_t count;
	enum python_status status; /* PYTHON_GOES_ON if it is too deep */
	uint64_t gil;		   /* the address of the thread's, or 0 */
};

struct python_walk {
	uint64_t thread_id;
	uint64_t next_interpreter;
	uint64_t next_thread;
	uint64_t thread; /* the state whose frames are being read */
	uint64_t frame;	 /* the next to be read; 0 between thread states */
	uint64_t cframe;
	uint64_t outer_cframe;	/* while the innermost run is read, where to go on without it */
	uint64_t has_new_frame; /* one that has not run an instruction yet */
	uint64_t last_code;
	uint64_t last_fingerprint;
	uint32_t status;
	uint32_t search_steps;
	uint64_t window[8];
};

/* A frame as it stands in memory. */
struct python_link {
	uint64_t address;
	uint64_t code;
	uint64_t instruction;
	uint64_t marker;
};

enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_PART_COUNT
};

/* The content of a string or of a bytes object. */
struct python_bytes {
	uint64_t object;
	uint64_t address;
	uint32_t size;
	uint32_t width; /* of a character; 0 if the object could not be read */
};

/* What names the frames of a code object. */
struct python_code {
	struct python_bytes parts[PYTHON_PART_COUNT];
	int32_t first_line;
	uint32_t unused;
};
