#include "os/signal_relay.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/held_signals.h"
#include "os/launch.h"
#include "os/proc_files.h"

#define NOT_STARTED (-1)
#define HOLDING_INTERVAL_MS 2
#define THREAD_STACK_SIZE (256 << 10)

struct signal_relay {
	GMutex lock;
	int signals;
	int child_signals; /* a recorder's own SIGCHLD, by which the thread wakes it too; or -1 */
	_Atomic pid_t *command; /* in memory that forked recorders share */
	struct held_signals held;
	struct signal_requests requests;
	bool is_suspending; /* there was no SIGCONT after the last SIGTSTP */
	sigset_t ignored;   /* from the start, as under nohup */
	sigset_t first_mask;

	bool has_thread, is_closing;
	pthread_t thread, owner;
	char **words;
	sem_t started;

	bool forks_recorders;
	pid_t recorder;
	sigset_t fatal;
	int *interruption; /* see signal_relay_wait() */
	bool has_passed_fatal;
};

/* In a child of signal_relay_fork(), the `command` of the parent's relay, and that parent. */
static _Atomic pid_t *parents_command;
static pid_t relaying_parent;

static bool is_parent_relaying(void)
{
	return relaying_parent && getppid() == relaying_parent;
}

static bool asks_to_end(const struct signal_relay *relay, int number)
{
	static const int harmless[] = { SIGUSR1, SIGUSR2, SIGWINCH, SIGURG,  SIGCONT,
					SIGTSTP, SIGTTIN, SIGTTOU,  SIGPIPE, SIGXFSZ };
	for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++) {
		if (number == harmless[i])
			return false;
	}
	/* A script's shell ignores SIGINT for a job in the background, and yet detaches with it. */
	return !sigismember(&relay->ignored, number) ||
	       (number != SIGHUP && !relay->forks_recorders);
}

/* Such as those of a failed write, of our own limits and timers, and of a job in the background. */
static bool is_our_own(const struct signalfd_siginfo *info)
{
	uint32_t number = info->ssi_signo;
	return number == SIGCHLD || info->ssi_code == SI_TIMER ||
	       (pid_t)info->ssi_pid == getpid() ||
	       (info->ssi_code == SI_KERNEL &&
		(number == SIGXCPU || number == SIGTTIN || number == SIGTTOU));
}

/* The shell then says why the job has stopped. */
static void stop_for_input(void)
{
	sigset_t one;
	sigemptyset(&one);
	sigaddset(&one, SIGTTIN);
	raise(SIGTTIN);
	pthread_sigmask(SIG_UNBLOCK, &one, NULL);
	pthread_sigmask(SIG_BLOCK, &one, NULL);
}

static void receive(struct signal_relay *relay, const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;
	if (number == SIGTTIN && info->ssi_code == SI_KERNEL)
		stop_for_input();
	if (is_our_own(info))
		return;
	if (sigismember(&relay->fatal, number))
		*relay->interruption = *relay->interruption ?: number;
	if (number == SIGTSTP || number == SIGCONT)
		relay->is_suspending = number == SIGTSTP;
	if (relay->forks_recorders || (*relay->command && !is_parent_relaying()))
		held_signals_add(&relay->held, info);
	else if (number == SIGTSTP)
		relay->requests.to_suspend = true;
	else if (!*relay->command)
		relay->requests.to_end |= asks_to_end(relay, number);
}

static void pass_to_descendants(const struct held_signal *signal, pid_t ancestor)
{
	g_autoptr(GArray) pids = proc_files_descendants(ancestor);
	for (size_t i = 0; i < pids->len; i++)
		held_signal_pass_on(signal, g_array_index(pids, pid_t, i));
}

static void note_unclaimed(struct signal_relay *relay, const struct held_signal *signal)
{
	int number = (int)signal->info.ssi_signo;
	if (asks_to_end(relay, number))
		*relay->interruption = *relay->interruption ?: number;
}

static void pass_on(struct signal_relay *relay, const struct held_signal *signal, pid_t command)
{
	int number = (int)signal->info.ssi_signo;
	if (sigismember(&relay->fatal, number)) {
		relay->has_passed_fatal = true;
		pass_to_descendants(signal, relay->recorder);
	} else if (command) {
		held_signal_pass_to_command(signal, command);
	} else if (relay->recorder) {
		note_unclaimed(relay, signal);
		held_signal_pass_on(signal, relay->recorder);
	}
	relay->requests.to_suspend |= number == SIGTSTP;
}

static void step(struct signal_relay *relay)
{
	held_signals_listen(&relay->held);
	for (struct signalfd_siginfo info; read(relay->signals, &info, sizeof(info)) > 0;)
		receive(relay, &info);
	pid_t command = *relay->command;
	for (const struct held_signal *signal;
	     command != NOT_STARTED && (signal = held_signals_take(&relay->held, command));)
		pass_on(relay, signal, command);
}

static int timeout_of(const struct signal_relay *relay)
{
	return relay->held.queue.length ? HOLDING_INTERVAL_MS : -1;
}

static void await(struct signal_relay *relay)
{
	struct pollfd watched[] = { { .fd = relay->signals, .events = POLLIN },
				    { .fd = witnesses_fd(relay->held.witnesses),
				      .events = POLLIN } };
	int timeout = timeout_of(relay);
	g_mutex_unlock(&relay->lock);
	poll(watched, G_N_ELEMENTS(watched), timeout);
	g_mutex_lock(&relay->lock);
}

static void *work(void *argument)
{
	struct signal_relay *relay = argument;
	g_mutex_lock(&relay->lock);
	held_signals_init(&relay->held, relay->words);
	sem_post(&relay->started);
	while (!relay->is_closing) {
		await(relay);
		step(relay);
		if (relay->requests.to_end || relay->requests.to_suspend)
			pthread_kill(relay->owner, SIGCHLD);
	}
	held_signals_deinit(&relay->held);
	g_mutex_unlock(&relay->lock);
	return NULL;
}

/* Where a limit denies us the thread, the recorder's loop does its work, without witnesses. */
static bool start_thread(struct signal_relay *relay, char **command)
{
	relay->words = command;
	relay->owner = pthread_self();
	sem_init(&relay->started, false, 0);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	relay->has_thread = !pthread_create(&relay->thread, &attributes, work, relay);
	pthread_attr_destroy(&attributes);
	if (relay->has_thread)
		TEMP_FAILURE_RETRY(sem_wait(&relay->started));
	return relay->has_thread;
}

static struct signal_relay *fail(struct signal_relay *relay, GError **error)
{
	error_set(error, errno, "cannot receive signals: %s", g_strerror(errno));
	signal_relay_free(relay);
	return NULL;
}

static struct signal_relay *take_all_signals(GError **error)
{
	struct signal_relay *relay = g_new0(struct signal_relay, 1);
	g_mutex_init(&relay->lock);
	relay->child_signals = -1;
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&relay->ignored, number);
	}
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &relay->first_mask);
	relay->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	void *shared = parents_command ? (void *)parents_command
				       : mmap(NULL, sizeof(pid_t), PROT_READ | PROT_WRITE,
					      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	relay->command = shared == MAP_FAILED ? NULL : shared;
	return relay->signals >= 0 && relay->command ? relay : fail(relay, error);
}

struct signal_relay *signal_relay_new(char **command, GError **error)
{
	struct signal_relay *relay = take_all_signals(error);
	if (!relay)
		return NULL;
	*relay->command = command ? NOT_STARTED : 0;
	if (command && !parents_command) {
		sigset_t set;
		sigemptyset(&set);
		sigaddset(&set, SIGCHLD);
		relay->child_signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
		if (relay->child_signals < 0)
			return fail(relay, error);
		sigfillset(&set);
		sigdelset(&set, SIGCHLD);
		signalfd(relay->signals, &set, 0);
		if (start_thread(relay, command))
			return relay;
		sigaddset(&set, SIGCHLD);
		signalfd(relay->signals, &set, 0);
	}
	held_signals_init(&relay->held, NULL);
	return relay;
}

struct signal_relay *signal_relay_new_for_recorders(char **command, const sigset_t *fatal,
						    GError **error)
{
	/* If our own parent left this ignored, the kernel would discard the recorder's status. */
	signal(SIGCHLD, SIG_DFL);
	struct signal_relay *relay = take_all_signals(error);
	if (!relay)
		return NULL;
	relay->forks_recorders = true;
	if (fatal)
		relay->fatal = *fatal;
	held_signals_init(&relay->held, command);
	return relay;
}

static void close_descriptors(const struct signal_relay *relay)
{
	if (relay->signals >= 0)
		close(relay->signals);
	if (relay->child_signals >= 0)
		close(relay->child_signals);
}

/* What came too late for a command is dropped, unless it is fatal. */
static void give_signals_back(struct signal_relay *relay)
{
	sigset_t others;
	sigfillset(&others);
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&relay->fatal, number) > 0)
			sigdelset(&others, number);
	}
	while (sigtimedwait(&others, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	held_signals_deinit(&relay->held);
	sigprocmask(SIG_SETMASK, &relay->first_mask, NULL);
}

void signal_relay_free(struct signal_relay *relay)
{
	if (relay->has_thread) {
		g_mutex_lock(&relay->lock);
		relay->is_closing = true;
		pthread_kill(relay->thread, SIGWINCH);
		g_mutex_unlock(&relay->lock);
		pthread_join(relay->thread, NULL);
	} else if (relay->forks_recorders) {
		give_signals_back(relay);
	} else {
		held_signals_deinit(&relay->held);
	}
	close_descriptors(relay);
	if (relay->command && !parents_command)
		munmap((void *)relay->command, sizeof(pid_t));
	g_mutex_clear(&relay->lock);
	g_free(relay);
}

void signal_relay_set_command(struct signal_relay *relay, pid_t command)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&relay->lock);
	/* The signal that has ended the command must not end the recorder's last work too. */
	if (!command) {
		step(relay);
		held_signals_clear(&relay->held);
	}
	*relay->command = command;
}

int signal_relay_fd(const struct signal_relay *relay)
{
	return relay->has_thread ? relay->child_signals : relay->signals;
}

int signal_relay_timeout(struct signal_relay *relay, int own_timeout_ms)
{
	return relay->has_thread ? own_timeout_ms
				 : (int)MIN((unsigned)own_timeout_ms, (unsigned)timeout_of(relay));
}

static struct signal_requests take_requests(struct signal_relay *relay)
{
	struct signal_requests requests = relay->requests;
	requests.to_suspend &= relay->is_suspending;
	relay->requests = (struct signal_requests){ 0 };
	return requests;
}

struct signal_requests signal_relay_serve(struct signal_relay *relay)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&relay->lock);
	struct signalfd_siginfo info;
	while (relay->has_thread && read(relay->child_signals, &info, sizeof(info)) > 0)
		continue;
	if (!relay->has_thread)
		step(relay);
	return take_requests(relay);
}

pid_t signal_relay_fork(struct signal_relay *relay)
{
	*relay->command = NOT_STARTED;
	pid_t parent = getpid();
	relay->recorder = fork();
	if (!relay->recorder) {
		relaying_parent = parent;
		parents_command = relay->command;
		close_descriptors(relay);
		close(witnesses_fd(relay->held.witnesses));
		sigprocmask(SIG_SETMASK, &relay->first_mask, NULL);
	}
	return relay->recorder;
}

bool signal_relay_wait(struct signal_relay *relay, int *status, int *interruption)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&relay->lock);
	relay->interruption = interruption;
	for (bool is_over = false; !is_over || sigismember(&relay->fatal, *interruption) > 0;) {
		await(relay);
		step(relay);
		if (relay->has_passed_fatal)
			return true;
		if (take_requests(relay).to_suspend) {
			raise(SIGSTOP);
			kill(relay->recorder, SIGCONT);
		}
		is_over = launch_child_has_ended(relay->recorder);
		if (is_over)
			*relay->command = 0;
	}
	for (const GList *link = relay->held.queue.head; link; link = link->next)
		note_unclaimed(relay, link->data);
	held_signals_clear(&relay->held);
	waitpid(relay->recorder, status, 0);
	return false;
}
