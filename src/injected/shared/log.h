/*
 * The log in shared memory through which the agent and the translator define things for their
 * recorder: files, sites, traces and so on. Each engine has its own types of records.
 *
 * It only grows. One writer at a time appends a whole record and then publishes the new size, so
 * the reader needs no lock, and a writer that dies leaves no half record in sight. The writer never
 * reads it back, which lets the reader give the pages that it has read back to the kernel.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The start of every record. */
struct log_record {
	uint16_t type;
	uint16_t size; /* of the whole record; a multiple of this struct's */
};

/* Where a log lies in the address space of its writer or its reader. */
struct log_place {
	char *records;
	uint32_t *size;
	uint32_t capacity;
};

/* `record` starts with room for a struct log_record, and `rest` follows it. Fails if it is full. */
static inline bool log_append(struct log_place log, uint16_t type, const void *record, size_t size,
			      const void *rest, size_t rest_size)
{
	size_t whole_size =
		(size + rest_size + sizeof(struct log_record) - 1) & -sizeof(struct log_record);
	if (whole_size > UINT16_MAX || *log.size + whole_size > log.capacity)
		return false;
	char *end = log.records + *log.size;
	__builtin_memcpy(end, record, size);
	if (rest_size)
		__builtin_memcpy(end + size, rest, rest_size);
	*(struct log_record *)end = (struct log_record){ .type = type, .size = whole_size };
	__atomic_store_n(log.size, *log.size + whole_size, __ATOMIC_RELEASE);
	return true;
}
