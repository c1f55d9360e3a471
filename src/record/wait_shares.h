/*
 * Turns what is known of one thread's waits into samples.
 *
 * The kernel tells how long a thread has waited in all, but stacks are known only of the waits that
 * a look happened to find. Each of those keeps the time that it is known to have lasted. The rest
 * of the total is shared among them by weight, which is the time that each stands for because
 * others like it fell between two looks. So long waits are nearly exact, short ones are sampled
 * without bias, and the sum is right. Time that no seen wait can stand for gets a frame of its own.
 */
#pragma once

#include "record/preemptions.h"

/* Waits under way reach the profile this often, so that a file cut short has them too. */
#define WAIT_SHARES_INTERVAL (250 * NS_PER_MS)

struct wait_place {
	uint32_t stack; /* 0 if it is unknown */
	uint32_t labels;
	bool is_cut;
};

/* A wait, or the part of it since its thread's waits were last stored. */
struct seen_wait {
	struct wait_place place;
	int64_t end; /* the last moment at which it is known to have gone on */
	int64_t known;
	int64_t weight;
	int64_t weight_after; /* the part of that which lies after `end` */
	bool is_bounded;      /* it stands for no others, and only its own ends are uncertain */
	int64_t length;	      /* from its start up to `end`; 0 if that is unknown */
	int64_t runnable;     /* the part that came after the wake-up */
};

struct wait_shares {
	struct recording *recording;
	struct preemptions *preemptions;
	uint32_t thread; /* its row */
	GArray *seen;
	int64_t seen_at;
	int64_t unstored; /* all time from blocking to running again; the caller adds to it */
	int64_t unstored_runnable; /* the part of that after wake-ups that no seen wait has */
	bool has_missed_looks;	   /* so that some of that need not have been brief */
	int64_t preempted;	   /* short preemptions that are being added up */
	int64_t preempted_at;
};

void wait_shares_init(struct wait_shares *shares, struct recording *recording,
		      struct preemptions *preemptions, uint32_t thread);
void wait_shares_deinit(struct wait_shares *shares);

void wait_shares_add_seen(struct wait_shares *shares, const struct seen_wait *wait);
void wait_shares_add_preemption(struct wait_shares *shares, int64_t end, int64_t length);

/* Time for which the thread was ready, between two looks. */
struct wait_delay {
	int64_t end;
	int64_t interval; /* between the looks */
	int64_t length;
	int64_t runs;	   /* how many delays it is made of */
	bool follows_seen; /* the first of those ended the last seen wait */
};

/* It counts in `unstored` already. What cannot be told from a preemption is taken out of that. */
void wait_shares_add_delay(struct wait_shares *shares, const struct wait_delay *delay);

/* `time` is how far `unstored` reaches. Unless `is_last`, a small rest waits for the next call. */
void wait_shares_store(struct wait_shares *shares, int64_t time, bool is_last);
