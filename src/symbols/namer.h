/*
 * Names a growing profile's locations on two threads of its own, one for each stage of
 * image_names.h, so that a recorder never waits for symbols. Only the caller touches the profile.
 */
#pragma once

#include "symbols/image_names.h"

struct namer;

/* Told the bounds of the function around each location, once that has its final name. */
typedef void namer_listener(void *context, uint32_t location, uint64_t start, uint64_t end);

struct namer *namer_new(struct profile *profile, namer_listener *listener, void *context);
void namer_free(struct namer *namer);

void namer_request(struct namer *namer, uint32_t location, struct image_names *names);

/* `address` is where the code runs, which the location does not tell. */
void namer_request_in_kernel(struct namer *namer, uint32_t location, uint64_t address);

/* Sets the threads to work on the requests so far. */
void namer_submit(struct namer *namer);

/* The same, unless they can wait for more. */
void namer_submit_if_due(struct namer *namer);

/* Enters the best names known now into the profile, without waiting. */
void namer_collect(struct namer *namer);

/* Waits for at most `timeout` microseconds, then collects. Returns whether all is named. */
bool namer_wait(struct namer *namer, int64_t timeout);

/* Waits until every location has at least the name in its image's own symbols, then collects. */
void namer_wait_for_symbols(struct namer *namer);
