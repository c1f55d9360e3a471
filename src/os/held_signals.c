#include "os/held_signals.h"

#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "os/proc_status.h"

/* systemd and pkill go from one process to the next, and may come to us first or last. */
#define ROUND_TIME (20 * NS_PER_MS)
#define NOTE_LIFE (50 * NS_PER_MS)
/* A sender that waits for a CPU gets longer, until it has used this much. */
#define ROUND_CPU_TIME (10 * NS_PER_MS)
#define MAX_HOLD NS_PER_SECOND
/* For the command to take the signal before, which it may have blocked. */
#define MAX_HOLD_FOR_ORDER (250 * NS_PER_MS)
/* Two ordinary signals that come this close are often merged, and so may be for a witness. */
#define MERGE_TIME (10 * NS_PER_MS)

void held_signals_init(struct held_signals *held, char **command)
{
	*held = (struct held_signals){ .witnesses = witnesses_new(command) };
}

void held_signals_clear(struct held_signals *held)
{
	g_queue_clear_full(&held->queue, g_free);
}

void held_signals_deinit(struct held_signals *held)
{
	held_signals_clear(held);
	g_clear_pointer(&held->witnesses, witnesses_free);
}

void held_signals_add(struct held_signals *held, const struct signalfd_siginfo *info)
{
	struct held_signal *signal = g_new(struct held_signal, 1);
	int64_t now = clock_now();
	*signal = (struct held_signal){
		.info = *info,
		.arrival = now,
		.sent_until = now + ROUND_TIME,
		.sender_cpu_time = info->ssi_pid ? proc_status_cpu_time((pid_t)info->ssi_pid) : 0,
	};
	g_queue_push_tail(&held->queue, signal);
}

void held_signals_listen(struct held_signals *held)
{
	const struct held_signal *first = g_queue_peek_head(&held->queue);
	witnesses_listen(held->witnesses, (first ? first->arrival : clock_now()) - NOTE_LIFE);
}

static bool is_from_terminal(const struct signalfd_siginfo *info)
{
	uint32_t number = info->ssi_signo;
	return info->ssi_code == SI_KERNEL &&
	       (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGWINCH);
}

static bool is_sender_at_work(const struct held_signal *signal)
{
	uint32_t sender = signal->info.ssi_pid;
	char state = sender ? proc_files_state(sender) : 0;
	return (state == 'R' || state == 'D') &&
	       proc_status_cpu_time((pid_t)sender) - signal->sender_cpu_time < ROUND_CPU_TIME;
}

static bool is_reach_known(struct held_signals *held, struct held_signal *signal)
{
	int64_t now = clock_now();
	if (now - signal->arrival > MAX_HOLD || is_from_terminal(&signal->info))
		return true;
	if (now < signal->sent_until)
		return false;
	if (is_sender_at_work(signal))
		signal->sent_until = now + ROUND_TIME;
	return now >= signal->sent_until &&
	       witnesses_have_told(held->witnesses, signal->sent_until);
}

static bool is_pending(pid_t pid, uint32_t number)
{
	static const char label[] = "\nShdPnd:";
	g_autofree char *status = proc_files_read(pid, "status", NULL);
	const char *line = status ? strstr(status, label) : NULL;
	return line && g_ascii_strtoull(line + strlen(label), NULL, 16) >> (number - 1) & 1;
}

/* Of signals that are pending together, the kernel merges equal ones and puts lower ones first. */
static bool would_overtake(const struct held_signal *signal, const struct held_signal *last,
			   pid_t command)
{
	uint32_t before = last->info.ssi_signo, number = signal->info.ssi_signo;
	bool is_queued = number == before && (int)number >= SIGRTMIN;
	return command && before && !is_queued && number != SIGCONT &&
	       clock_now() - signal->arrival < MAX_HOLD_FOR_ORDER && is_pending(command, before);
}

/* timeout, for one, sends a signal to its child and at once to the whole group. */
static bool is_echo(const struct held_signal *signal, const struct held_signal *last)
{
	return signal->info.ssi_signo == last->info.ssi_signo &&
	       (int)signal->info.ssi_signo < SIGRTMIN &&
	       signal->info.ssi_pid == last->info.ssi_pid &&
	       signal->arrival - last->arrival < MERGE_TIME;
}

const struct held_signal *held_signals_take(struct held_signals *held, pid_t command)
{
	struct held_signal *signal = g_queue_peek_head(&held->queue);
	if (!signal || !is_reach_known(held, signal) ||
	    would_overtake(signal, &held->last, command))
		return NULL;
	signal->reach = witnesses_take_reach(held->witnesses, (int)signal->info.ssi_signo);
	if (is_from_terminal(&signal->info))
		signal->reach = REACH_GROUP;
	else if (signal->reach == REACH_US_ALONE && is_echo(signal, &held->last))
		signal->reach = held->last.reach;
	held->last = *signal;
	g_free(g_queue_pop_head(&held->queue));
	return &held->last;
}

static bool has_reached(const struct held_signal *signal, pid_t pid)
{
	return signal->reach == REACH_ALL ||
	       (signal->reach == REACH_GROUP && getpgid(pid) == getpgrp());
}

void held_signal_pass_on(const struct held_signal *signal, pid_t pid)
{
	/* What a process sends to its parent is not meant for itself. */
	if (has_reached(signal, pid) || (pid_t)signal->info.ssi_pid == pid)
		return;
	int number = (int)signal->info.ssi_signo;
	if (signal->info.ssi_code == SI_QUEUE)
		sigqueue(pid, number,
			 (union sigval){ .sival_ptr = GSIZE_TO_POINTER(signal->info.ssi_ptr) });
	else
		kill(pid, number);
}

void held_signal_pass_to_command(const struct held_signal *signal, pid_t command)
{
	/* In our place it would have led this group, and its own group would have been the same. */
	if (signal->reach == REACH_GROUP && getpgrp() == getpid() && getpgid(command) == command)
		killpg(command, (int)signal->info.ssi_signo);
	else
		held_signal_pass_on(signal, command);
}
