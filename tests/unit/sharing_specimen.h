/* A process under --sharing that does not exist, whose threads' memory a test fills by itself. */
#pragma once

#include "count/process.h"
#include "injected/translator/sharing_layout.h"

#define SHARING_THREADS 3

struct sharing_specimen {
	struct count_settings settings;
	struct recording *recording;
	struct pools pools;
	struct costs *costs;
	struct counted_process *process;
	struct sharing_memory *memories[SHARING_THREADS];
	uint64_t numbers[SHARING_THREADS];
};

/* All threads have joined. */
void sharing_specimen_init(struct sharing_specimen *specimen);
void sharing_specimen_deinit(struct sharing_specimen *specimen);

/* `instruction` is below SHARING_THREADS. */
uint32_t sharing_specimen_site(unsigned instruction, unsigned size, bool writes);

/* Appends to an outbox. */
void sharing_specimen_send(struct sharing_memory *memory, enum sharing_record type,
			   const void *content, size_t size);

/* For SHARING_FLUSH or SHARING_LEAVE. */
void sharing_specimen_ask(struct sharing_specimen *specimen, unsigned thread,
			  enum sharing_request request);

struct sharing_verdict {
	int64_t false_accesses, true_accesses;
	bool has_gap;
};

/* Ends the process. Aborts unless the profile has what holds whatever the threads have written. */
struct sharing_verdict sharing_specimen_finish(struct sharing_specimen *specimen);
