/*
 * Random numbers and the time-stamp counter of a reproducible run. Each thread has its own stream,
 * so the order in which threads run does not matter, and no two children get the same numbers.
 *
 * With a seed, a stream is ChaCha20 under the seed's key, with the thread's lineage as the nonce.
 * Without one it is SplitMix64 of the lineage, which anybody can predict. Those numbers must never
 * change, since users compare counts with baselines that they have stored.
 */
#pragma once

#include <stdint.h>

#include "injected/translator/chacha20.h"

#define AT_RANDOM_SIZE 16

struct thread_state;

struct random_stream {
	uint64_t lineage; /* from its place among its ancestors' children; no secret */
	uint64_t draws;
	uint64_t children;
	uint64_t first_stamp;
	uint32_t block[CHACHA20_BLOCK_WORDS]; /* with a seed: that of the last draw */
};

/* For a thread or a process that is about to be started. */
struct random_stream random_for_child(struct thread_state *parent);

/* The lineage of the program that the thread is about to exec. */
uint64_t random_for_exec(const struct thread_state *thread);

/* What AT_RANDOM points to in a program that starts with this lineage. */
void random_first_bytes(uint64_t lineage, uint8_t bytes[AT_RANDOM_SIZE]);

uint64_t random_draw(struct thread_state *thread);

/* It goes up by one with each of the thread's instructions. */
uint64_t random_stamp(struct thread_state *thread);

/* After a system call: replaces the random bytes that it has brought. */
void random_replace_bytes(struct thread_state *thread, long number, const long arguments[6],
			  long result);
