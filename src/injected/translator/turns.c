#include "injected/translator/turns.h"

#include <fcntl.h>
#include <linux/futex.h>

#include "injected/shared/system.h"
#include "injected/translator/recorder.h"
#include "injected/translator/text.h"
#include "injected/translator/waiting_calls.h"

/* Most calls return at once, which is cheaper to wait for than to ask /proc. */
#define GLANCES 4
/* For a call that neither returns nor sleeps, and for a thread that /proc does not show. */
#define PATIENCE_NS 1000000000
#define BLIND_PATIENCE_NS 2000000

enum gate {
	TAKEN,
	TAKEN_AND_WANTED, /* a thread has returned since the last look */
	FREE,
};

/* All but the gate belong to the thread that has the turn. */
static struct turns {
	uint32_t gate;
	size_t count;
	struct turn *first_ready, *last_ready;
	struct turn *away; /* from the last to leave */
	uint32_t exiting_tid;
} turns;

/* The letter that /proc has for it, X if it is gone, or 0. */
static char state_of(uint32_t tid)
{
	struct text path;
	text_add(text_add_number(text_start(&path, "/proc/self/task/"), tid, 10), "/stat");
	char line[64] = "";
	long fd = system_call(openat, AT_FDCWD, path.bytes, O_RDONLY | O_CLOEXEC);
	long size = system_call(read, fd, line, sizeof(line) - 2);
	system_call(close, fd);
	while (size > 0 && line[size] != ')')
		size--;
	if (size > 0)
		return line[size + 2];
	long pid = system_call(getpid, 0);
	return system_call(tgkill, pid, tid, 0) == -ESRCH ? 'X' : 0;
}

static bool has_returned(const struct turn *turn)
{
	return turn && __atomic_load_n(&turn->has_returned, __ATOMIC_SEQ_CST);
}

/* Without a turn, it is for a thread that exits. */
static void wait_until_still(uint32_t tid, const struct turn *turn)
{
	for (int i = 0; i < GLANCES && !has_returned(turn); i++)
		system_call(sched_yield, 0);
	for (int64_t start = 0; !has_returned(turn); system_call(sched_yield, 0)) {
		char state = state_of(tid);
		start = start ?: system_now();
		if (state == 'X' || state == 'Z' || (turn && state == 'S') ||
		    system_now() - start > (state ? PATIENCE_NS : BLIND_PATIENCE_NS))
			return;
	}
}

static void settle(void)
{
	if (turns.exiting_tid)
		wait_until_still(turns.exiting_tid, NULL);
	turns.exiting_tid = 0;
	for (struct turn *turn = turns.away; turn; turn = turn->next) {
		if (!turn->is_asleep)
			wait_until_still(turn->tid, turn);
		turn->is_asleep = true;
	}
}

static void stir(struct call_effect effect)
{
	for (struct turn *turn = turns.away; effect.wakes != WAKES_NONE && turn; turn = turn->next)
		turn->is_asleep &= effect.wakes != WAKES_ALL && turn->futex != effect.futex;
}

static void make_ready(struct turn *turn)
{
	turn->next = NULL;
	*(turns.first_ready ? &turns.last_ready->next : &turns.first_ready) = turn;
	turns.last_ready = turn;
}

static void admit_returned(void)
{
	for (struct turn **link = &turns.away, *turn; (turn = *link);) {
		if (has_returned(turn)) {
			*link = turn->next;
			make_ready(turn);
		} else {
			link = &turn->next;
		}
	}
}

/* If no thread is ready, the first to return picks up the turn. */
static void hand_on(void)
{
	while (!turns.first_ready) {
		uint32_t expected = TAKEN;
		if (__atomic_compare_exchange_n(&turns.gate, &expected, FREE, false,
						__ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
			return;
		__atomic_store_n(&turns.gate, TAKEN, __ATOMIC_SEQ_CST);
		admit_returned();
	}
	struct turn *next = turns.first_ready;
	turns.first_ready = next->next;
	__atomic_store_n(&next->is_given, true, __ATOMIC_SEQ_CST);
	system_call(futex, &next->is_given, FUTEX_WAKE_PRIVATE, 1);
}

static void gather(void)
{
	settle();
	admit_returned();
}

void turns_start(struct turn *turn)
{
	turns = (struct turns){ .count = 1 };
	*turn = (struct turn){ .tid = system_call(gettid, 0),
			       .takes_part = recorder.settings.orders_threads };
}

void turns_add(struct turn *child, uint32_t tid)
{
	child->tid = tid;
	turns.count++;
	make_ready(child);
}

void turns_wait(struct turn *turn)
{
	while (!__atomic_exchange_n(&turn->is_given, false, __ATOMIC_SEQ_CST))
		system_call(futex, &turn->is_given, FUTEX_WAIT_PRIVATE, false);
	settle();
}

void turns_pass(struct turn *turn)
{
	if (!turn->takes_part)
		return;
	gather();
	if (!turns.first_ready)
		return;
	make_ready(turn);
	hand_on();
	turns_wait(turn);
}

bool turns_enter_call(struct turn *turn, long number, const long arguments[6])
{
	if (!turn->takes_part || turns.count == 1)
		return false;
	struct call_effect effect = waiting_calls_judge(number, arguments);
	if (!effect.may_wait) {
		stir(effect);
		return false;
	}
	gather();
	stir(effect);
	turn->futex = effect.futex;
	turn->has_returned = turn->is_asleep = false;
	turn->next = turns.away;
	turns.away = turn;
	hand_on();
	return true;
}

void turns_leave_call(struct turn *turn)
{
	__atomic_store_n(&turn->has_returned, true, __ATOMIC_SEQ_CST);
	if (__atomic_exchange_n(&turns.gate, TAKEN_AND_WANTED, __ATOMIC_SEQ_CST) == FREE) {
		gather();
		hand_on();
	}
	turns_wait(turn);
}

void turns_end(struct turn *turn)
{
	if (!turn->takes_part)
		return;
	gather();
	stir((struct call_effect){ .wakes = WAKES_ALL });
	turns.exiting_tid = turn->tid;
	turns.count--;
	hand_on();
}
