/* The instructions that ask the processor something, where we answer in its place. */
#pragma once

#include <stdint.h>

enum query_kind {
	QUERY_IDENTITY,	      /* cpuid */
	QUERY_STATE_FEATURES, /* xgetbv */
	QUERY_STAMP,	      /* rdtsc */
	QUERY_STAMP_AND_CORE, /* rdtscp */
	QUERY_CORE,	      /* rdpid */
	QUERY_RANDOM,	      /* rdrand and rdseed */
};

struct query {
	uint8_t kind;
	uint8_t target : 4; /* the register of one that names it */
	uint8_t size : 4;   /* and its bytes */
};

struct thread_state;

void queries_answer(struct thread_state *thread, struct query query);
