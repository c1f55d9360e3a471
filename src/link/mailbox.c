#include "link/mailbox.h"

#include <glib.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"

#define DOORKEEPER_STACK_SIZE (256 << 10)
#define WORK_PER_HEARTBEAT (NS_PER_MS / 2)
#define SWEEP_INTERVAL (2 * NS_PER_SECOND)

static void wake_all(uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

static void beat(struct mailbox *mailbox)
{
	__atomic_fetch_add(&mailbox->shared->heartbeat, 2, __ATOMIC_RELEASE);
}

/* The list stays in our own memory, where no target can point it elsewhere. */
static void have_end_announced(struct mailbox *mailbox)
{
	mailbox->robust_entry.next = &mailbox->robust_head.list;
	mailbox->robust_head =
		(struct robust_list_head){ .list.next = &mailbox->robust_entry,
					   .futex_offset = (char *)&mailbox->shared->keeper -
							   (char *)&mailbox->robust_entry };
	mailbox->shared->keeper = gettid();
	syscall(SYS_set_robust_list, &mailbox->robust_head, sizeof(mailbox->robust_head));
}

static void *keep_door(void *argument)
{
	struct mailbox *mailbox = argument;
	have_end_announced(mailbox);
	sem_post(&mailbox->has_opened);
	uint32_t *doorbell = &mailbox->shared->doorbell;
	int64_t work_at_beat = 0;
	for (uint32_t seen = 0; !__atomic_load_n(&mailbox->is_closed, __ATOMIC_SEQ_CST);) {
		/* The timeout is for a target that writes over the doorbell as we close. */
		syscall(SYS_futex, doorbell, FUTEX_WAIT, seen, &(struct timespec){ .tv_sec = 5 },
			NULL, 0);
		seen = __atomic_load_n(doorbell, __ATOMIC_SEQ_CST);
		eventfd_write(mailbox->bell, 1);
		int64_t work =
			clock_read(CLOCK_PROCESS_CPUTIME_ID) - clock_read(CLOCK_THREAD_CPUTIME_ID);
		if (work - work_at_beat > WORK_PER_HEARTBEAT) {
			work_at_beat = work;
			beat(mailbox);
		}
	}
	return NULL;
}

void mailbox_open(struct mailbox *mailbox)
{
	if (mailbox->has_doorkeeper || mailbox->is_closed)
		return;
	mailbox->shared->recorder_pid = getpid();
	sem_init(&mailbox->has_opened, 0, 0);
	sigset_t all;
	sigfillset(&all);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, DOORKEEPER_STACK_SIZE);
	pthread_attr_setsigmask_np(&attributes, &all);
	mailbox->has_doorkeeper =
		!pthread_create(&mailbox->doorkeeper, &attributes, keep_door, mailbox);
	pthread_attr_destroy(&attributes);
	if (mailbox->has_doorkeeper)
		TEMP_FAILURE_RETRY(sem_wait(&mailbox->has_opened));
}

bool mailbox_init(struct mailbox *mailbox, int fd, int bell)
{
	*mailbox = (struct mailbox){ .fd = fd, .bell = bell };
	void *shared = mmap(NULL, sizeof(*mailbox->shared), PROT_READ | PROT_WRITE,
			    MAP_SHARED | (mailbox->fd < 0 ? MAP_ANONYMOUS : 0), mailbox->fd, 0);
	if (shared == MAP_FAILED)
		return false;
	mailbox->shared = shared;
	mailbox->shared->heartbeat = 1;
	return true;
}

void mailbox_close(struct mailbox *mailbox)
{
	struct link_mailbox *shared = mailbox->shared;
	if (!shared || __atomic_exchange_n(&mailbox->is_closed, true, __ATOMIC_SEQ_CST))
		return;
	__atomic_store_n(&shared->is_closed, true, __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < LINK_SLOT_COUNT; i++) {
		if (__atomic_load_n(&shared->states[i], __ATOMIC_SEQ_CST) % LINK_PHASE_COUNT !=
		    LINK_FREE)
			wake_all(&shared->states[i]);
	}
	wake_all(&shared->vacancies);
	__atomic_fetch_add(&shared->doorbell, 1, __ATOMIC_SEQ_CST);
	wake_all(&shared->doorbell);
	if (mailbox->has_doorkeeper)
		pthread_join(mailbox->doorkeeper, NULL);
}

void mailbox_deinit(struct mailbox *mailbox)
{
	mailbox_close(mailbox);
	if (mailbox->shared)
		munmap(mailbox->shared, sizeof(*mailbox->shared));
	if (mailbox->fd >= 0)
		close(mailbox->fd);
}

static bool change_phase(uint32_t *word, uint32_t from, enum link_phase phase)
{
	return __atomic_compare_exchange_n(word, &from, link_state_with(from, phase), false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* An asker that was killed, or that jumped out of a signal's handler, never frees its slot. */
static void sweep(struct mailbox *mailbox)
{
	int64_t now = clock_now();
	if (now < mailbox->sweep_due)
		return;
	mailbox->sweep_due = now + SWEEP_INTERVAL;
	uint32_t *states = mailbox->shared->states;
	bool is_crowded = states[LINK_SLOT_COUNT / 2] % LINK_PHASE_COUNT != LINK_FREE;
	for (size_t i = 0; i < LINK_SLOT_COUNT; i++) {
		uint32_t state = __atomic_load_n(&states[i], __ATOMIC_ACQUIRE);
		if (is_crowded && state == mailbox->swept_states[i] &&
		    state % LINK_PHASE_COUNT != LINK_ASKED)
			change_phase(&states[i], state, LINK_FREE);
		mailbox->swept_states[i] = state;
	}
}

static bool find_request(struct mailbox *mailbox, struct mailbox_claim *claim)
{
	for (size_t tries = 0; tries < LINK_SLOT_COUNT; tries++) {
		claim->slot = mailbox->next_slot++ % LINK_SLOT_COUNT;
		uint32_t *word = &mailbox->shared->states[claim->slot];
		claim->state = __atomic_load_n(word, __ATOMIC_ACQUIRE);
		if (claim->state % LINK_PHASE_COUNT == LINK_ASKED &&
		    change_phase(word, claim->state, LINK_TAKEN))
			return true;
	}
	return false;
}

bool mailbox_take(struct mailbox *mailbox, struct mailbox_claim *claim,
		  struct link_request *request, char *text)
{
	if (mailbox->is_closed)
		return false;
	beat(mailbox);
	if (!find_request(mailbox, claim)) {
		sweep(mailbox);
		return false;
	}
	const struct link_slot *slot = &mailbox->shared->slots[claim->slot];
	memcpy(request, &slot->request, sizeof(*request));
	size_t length = strnlen(slot->text, LINK_MAX_TEXT);
	memcpy(text, slot->text, length);
	text[length] = '\0';
	return true;
}

void mailbox_answer(struct mailbox *mailbox, struct mailbox_claim claim,
		    const struct link_reply *reply, const void *text, size_t text_size)
{
	struct link_slot *slot = &mailbox->shared->slots[claim.slot];
	uint32_t *word = &mailbox->shared->states[claim.slot];
	slot->reply = *reply;
	memcpy(slot->text, text, MIN(text_size, LINK_MAX_TEXT));
	if (change_phase(word, link_state_with(claim.state, LINK_TAKEN), LINK_ANSWERED))
		wake_all(word);
	else
		change_phase(word, link_state_with(claim.state, LINK_ABANDONED), LINK_FREE);
}
