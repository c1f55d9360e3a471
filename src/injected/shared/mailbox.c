#include "injected/shared/mailbox.h"

#include <linux/futex.h>
#include <string.h>

#include "injected/shared/clock.h"
#include "injected/shared/system.h"

#define MS INT64_C(1000000)
#define RING_INTERVAL (100 * MS)
#define PATIENCE_WITHOUT_HEARTBEAT (1000 * MS)
#define PATIENCE (10000 * MS)

struct wait {
	struct link_mailbox *mailbox;
	uint32_t heartbeat;
	int64_t last_look;
	int64_t silence;
	int64_t patience;
};

static uint32_t load(const uint32_t *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static bool change(uint32_t *word, uint32_t from, uint32_t to)
{
	return __atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_ACQUIRE);
}

static bool has_ended(const struct link_mailbox *mailbox)
{
	return load(&mailbox->is_closed) || load(&mailbox->keeper) & FUTEX_OWNER_DIED;
}

bool mailbox_is_stalled(const struct link_mailbox *mailbox)
{
	return !has_ended(mailbox) && load(&mailbox->stalled_at) == load(&mailbox->heartbeat);
}

bool mailbox_is_deaf(const struct link_mailbox *mailbox)
{
	return has_ended(mailbox) || mailbox_is_stalled(mailbox);
}

/* Rings, and sleeps while `*word` is `value`. Returns whether the wait is worth going on with. */
static bool ring_and_sleep(struct wait *wait, uint32_t *word, uint32_t value, int64_t time)
{
	struct link_mailbox *mailbox = wait->mailbox;
	__atomic_fetch_add(&mailbox->doorbell, 1, __ATOMIC_SEQ_CST);
	system_call(futex, &mailbox->doorbell, FUTEX_WAKE, 1);
	system_call(futex, word, FUTEX_WAIT, value, &(struct timespec){ .tv_nsec = time });

	/* Time in which we were stopped too, as by Ctrl-Z, says nothing of the recorder. */
	int64_t now = clock_own();
	int64_t passed = now - wait->last_look < 2 * time ? now - wait->last_look : 2 * time;
	uint32_t heartbeat = load(&mailbox->heartbeat);
	wait->silence = heartbeat == wait->heartbeat ? wait->silence + passed : 0;
	wait->patience -= passed;
	wait->heartbeat = heartbeat;
	wait->last_look = now;
	if (wait->silence > PATIENCE_WITHOUT_HEARTBEAT)
		__atomic_store_n(&mailbox->stalled_at, heartbeat, __ATOMIC_RELEASE);
	return !mailbox_is_deaf(mailbox) && wait->patience > 0;
}

/* Returns the slot's index, or -1. */
static int try_to_claim(uint32_t *states, uint32_t *state)
{
	for (int i = 0; i < LINK_SLOT_COUNT; i++) {
		uint32_t found = load(&states[i]);
		*state = link_state_with(found + LINK_PHASE_COUNT, LINK_CLAIMED);
		if (found % LINK_PHASE_COUNT == LINK_FREE && change(&states[i], found, *state))
			return i;
	}
	return -1;
}

/* Hundreds may wait, so each vacancy wakes only one. A queue that moves takes no patience. */
static int claim(struct wait *wait, uint32_t *state)
{
	struct link_mailbox *mailbox = wait->mailbox;
	const int64_t patience = wait->patience;
	for (;;) {
		uint32_t vacancies = load(&mailbox->vacancies);
		int index = try_to_claim(mailbox->states, state);
		if (index >= 0)
			return index;
		__atomic_store_n(&mailbox->has_been_full, true, __ATOMIC_SEQ_CST);
		if (!ring_and_sleep(wait, &mailbox->vacancies, vacancies, RING_INTERVAL))
			return -1;
		if (load(&mailbox->vacancies) != vacancies)
			wait->patience = patience;
	}
}

static void announce_vacancy(struct link_mailbox *mailbox)
{
	__atomic_fetch_add(&mailbox->vacancies, 1, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&mailbox->has_been_full, __ATOMIC_SEQ_CST))
		system_call(futex, &mailbox->vacancies, FUTEX_WAKE, 1);
}

static bool await_answer(struct wait *wait, uint32_t *word, uint32_t state)
{
	uint32_t asked = link_state_with(state, LINK_ASKED);
	uint32_t taken = link_state_with(state, LINK_TAKEN);
	bool goes_on = true;
	for (uint32_t found; (found = load(word)) == asked || found == taken;) {
		if (goes_on)
			goes_on = ring_and_sleep(wait, word, found, RING_INTERVAL);
		else
			change(word, found,
			       link_state_with(state, found == asked ? LINK_FREE : LINK_ABANDONED));
	}
	return load(word) == link_state_with(state, LINK_ANSWERED);
}

static bool ask(struct link_mailbox *mailbox, struct link_request request,
		const struct question *question, struct link_reply *reply)
{
	if (mailbox_is_deaf(mailbox))
		return false;
	struct wait wait = { .mailbox = mailbox,
			     .heartbeat = load(&mailbox->heartbeat),
			     .last_look = clock_own(),
			     .patience = question->may_take_long ? INT64_MAX : PATIENCE };
	uint32_t state;
	int index = claim(&wait, &state);
	if (index < 0)
		return false;
	struct link_slot *slot = &mailbox->slots[index];
	uint32_t *word = &mailbox->states[index];
	size_t length = question->text ? strnlen(question->text, LINK_MAX_TEXT) : 0;
	request.waits_at = (uint64_t)word;
	slot->request = request;
	memcpy(slot->text, question->text ?: "", length);
	slot->text[length] = '\0';
	if (!change(word, state, link_state_with(state, LINK_ASKED)) ||
	    !await_answer(&wait, word, state))
		return false;
	*reply = slot->reply;
	if (question->reply_text)
		memcpy(question->reply_text, slot->text, LINK_MAX_TEXT);
	bool is_own = change(word, link_state_with(state, LINK_ANSWERED),
			     link_state_with(state, LINK_FREE));
	announce_vacancy(mailbox);
	return is_own;
}

bool mailbox_ask(struct link_mailbox *mailbox, struct link_request request,
		 const struct question *question, struct link_reply *reply)
{
	if (ask(mailbox, request, question, reply))
		return true;
	__atomic_store_n(&mailbox->has_missed, true, __ATOMIC_RELAXED);
	return false;
}
