/* Programs that the timer's signal must not disturb, and that must not disturb it. */
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "heap.h"
#include "processor.h"

static volatile sig_atomic_t received;

static void count_signal(int number)
{
	received++;
}

static FRAME void *work(void *unused)
{
	spin(400);
	return NULL;
}

static FRAME void blocks_everything(void)
{
	sigset_t all, blocked;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	in_threads(1, work);
	pthread_sigmask(SIG_SETMASK, NULL, &blocked);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		CHECK(sigismember(&blocked, number));
	CHECK(sigismember(&blocked, SIGPROF) && sigismember(&blocked, SIGURG));
}

static FRAME void handles_everything(void)
{
	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, count_signal);
	work(NULL);
	CHECK(!received);
	int sent = 0;
	for (int number = 1; number <= SIGRTMAX; number++) {
		if (signal(number, count_signal) == count_signal)
			sent += !raise(number);
	}
	CHECK(sent > 55 && received == sent);
}

static FRAME void resets_everything(void)
{
	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, SIG_DFL);
	work(NULL);
}

static FRAME void profiles_itself(void)
{
	signal(SIGPROF, count_signal);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 40000 }, { 0, 40000 } }, NULL);
	work(NULL);
	CHECK(received >= 2 && received <= 15);
}

/* On a busy machine, bursts shorter than the kernel's tick can all fall between two. */
static FRAME void sleeps_between(void)
{
	TIMES(20)
	{
		errno = EDOM;
		spin(20);
		CHECK(errno == EDOM && !usleep(100) && !poll(NULL, 0, 1));
	}
}

static sigset_t only(int number)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, number);
	return signals;
}

/* Unlike sigfillset(), this includes the C library's own signals. */
static sigset_t every_bit(void)
{
	sigset_t signals;
	memset(&signals, 0xff, sizeof(signals));
	return signals;
}

static FRAME void waits_for_urgent(void)
{
	sigset_t urgent = only(SIGURG), pending;
	sigprocmask(SIG_BLOCK, &urgent, NULL);
	signal(SIGURG, count_signal);
	int fd = signalfd(-1, &urgent, SFD_NONBLOCK), number;
	struct signalfd_siginfo read_signal;
	raise(SIGURG);
	work(NULL);
	CHECK(!received && !sigpending(&pending) && sigismember(&pending, SIGURG));
	CHECK(sigtimedwait(&urgent, NULL, &(struct timespec){ 0 }) == SIGURG);
	CHECK(read(fd, &read_signal, sizeof(read_signal)) < 0);
	CHECK(!kill(getpid(), SIGURG) && read(fd, &read_signal, sizeof(read_signal)) > 0);
	CHECK(!raise(SIGURG) && !sigwait(&urgent, &number) && number == SIGURG);
	CHECK(!raise(SIGURG) && !sigprocmask(SIG_UNBLOCK, &urgent, NULL) && received == 1);
}

static FRAME void has_inherited(void)
{
	sigset_t blocked;
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	CHECK(blocked.__val[0] == only(SIGURG).__val[0] && signal(SIGURG, SIG_IGN) == SIG_IGN);
	work(NULL);
}

static FRAME void bequeaths(void)
{
	sigset_t urgent = only(SIGURG);
	sigprocmask(SIG_SETMASK, &urgent, NULL);
	signal(SIGURG, SIG_IGN);
	char *command[] = { program_invocation_name, "has_inherited", NULL };
	int child, status;
	CHECK(!posix_spawn(&child, command[0], NULL, NULL, command, environ));
	CHECK(wait(&status) == child && !status);
	if (!fork())
		execv(command[0], command);
	CHECK(wait(&status) > 0 && !status);
	execv(command[0], command);
	CHECK(false);
}

static FRAME void masks_a_thread(void)
{
	sigset_t all = every_bit();
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	CHECK(!pthread_create(&thread, &attributes, work, NULL) && !pthread_join(thread, NULL));
}

static FRAME void work_in_handler(int number)
{
	work(NULL);
}

/* Its timer expires at the same ticks of the kernel as ours, and its signal goes first. */
static FRAME void has_a_timer_of_its_own(void)
{
	signal(SIGPROF, count_signal);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGPROF,
				  ._sigev_un._tid = gettid() };
	timer_t timer;
	CHECK(!timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer));
	timer_settime(timer, 0, &(struct itimerspec){ { 0, 1000000 }, { 0, 1000000 } }, NULL);
	work(NULL);
	CHECK(received);
}

static FRAME void masks_a_handler(void)
{
	struct sigaction action = { .sa_handler = work_in_handler, .sa_mask = every_bit() };
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	CHECK(!sigaction(SIGUSR1, NULL, &action) && action.sa_mask.__val[0] >> 32 == UINT32_MAX);
}

static void *sleep_for_ever(void *unused)
{
	sigset_t none;
	sigemptyset(&none);
	for (;;)
		ppoll(NULL, 0, NULL, &none);
}

/* The C library makes all threads take part, with the signal that the timer uses too. */
static FRAME void changes_user_and_cancels(void)
{
	pthread_t sleeper, worker;
	pthread_create(&sleeper, NULL, sleep_for_ever, NULL);
	pthread_create(&worker, NULL, work, NULL);
	while (pthread_tryjoin_np(worker, NULL))
		CHECK(!setuid(getuid()) && !usleep(1000));
	CHECK(!pthread_cancel(sleeper) && !pthread_join(sleeper, NULL));
}

static FRAME void library_makes_first_thread(void)
{
	char byte;
	struct aiocb request = { open("/dev/zero", O_RDONLY), .aio_buf = &byte, .aio_nbytes = 1 };
	CHECK(!aio_read(&request) && !aio_suspend(&(const struct aiocb *){ &request }, 1, NULL));
	work(NULL);
}

static FRAME void resets_past_the_library(void)
{
	uint64_t action[4] = { 0 };
	for (int number = 1; number <= SIGRTMAX; number++)
		syscall(SYS_rt_sigaction, number, action, NULL, 8L);
	work(NULL);
}

static FRAME void set_mask_inline(uint64_t mask)
{
	CHECK(!inline_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, 8, 0));
}

/* Each call finds a tick pending. */
#define AFTER_WORK(call) (spin(15), errno = 0, call)

static FRAME void waits_with_all_blocked(void)
{
	set_mask_inline(UINT64_MAX);
	sigset_t none, all = every_bit(), pending;
	sigemptyset(&none);
	const struct timespec moment = { 0, 1000000 };
	struct timespec spent = moment;
	struct pollfd eight[8];
	for (int i = 0; i < 8; i++)
		eight[i] = (struct pollfd){ .fd = -1, .events = POLLOUT };
	struct epoll_event event;
	int epoll = epoll_create1(0);
	CHECK(AFTER_WORK(!ppoll(NULL, 0, &moment, &none)) && !errno);
	CHECK(AFTER_WORK(!ppoll(eight, 8, &moment, &none)));
	CHECK(AFTER_WORK(!pselect(0, NULL, NULL, NULL, &moment, &none)));
	CHECK(AFTER_WORK(!epoll_pwait(epoll, &event, 1, 1, &none)));
	CHECK(AFTER_WORK(!epoll_pwait2(epoll, &event, 1, &moment, &none)));
	CHECK(AFTER_WORK(!syscall(SYS_ppoll, eight, 8L, &spent, &none, 8L)));
	CHECK(AFTER_WORK(!sigpending(&pending)) && !pending.__val[0]);
	CHECK(sigtimedwait(&all, NULL, &moment) < 0 && errno == EAGAIN);
	CHECK(sigtimedwait((sigset_t *)8, NULL, &moment) < 0 && errno == EFAULT);
	CHECK(!poll(&(struct pollfd){ signalfd(-1, &all, 0), POLLIN }, 1, 0));
	CHECK(syscall(SYS_rt_sigtimedwait, &all, NULL, &moment, 8L) < 0 && errno == EAGAIN);
	CHECK(!syscall(SYS_rt_sigpending, &pending, 8L) && !pending.__val[0]);
	CHECK(!poll(&(struct pollfd){ syscall(SYS_signalfd4, -1, &all, 8L, 0), POLLIN }, 1, 0));
	signal(SIGALRM, count_signal);
	spin(15);
	ualarm(10000, 0);
	CHECK(sigsuspend(&none) < 0 && errno == EINTR && received == 1);
}

static FRAME void waits_inline_with_all_blocked(void)
{
	set_mask_inline(UINT64_MAX);
	uint64_t none = 0;
	struct timespec spent = { 0, 1000000 };
	CHECK(AFTER_WORK(!inline_call(SYS_ppoll, 0, 0, (long)&spent, (long)&none, 8)));
	signal(SIGALRM, count_signal);
	/* Its unused registers may hold what ppoll() would have in them. */
	spin(15);
	ualarm(10000, 0);
	CHECK(inline_call(SYS_rt_sigsuspend, (long)&none, 8, (long)&spent, (long)&none, 8) ==
	      -EINTR);
	CHECK(received == 1);
}

static FRAME void waits_for_requests_with_all_blocked(void)
{
	set_mask_inline(UINT64_MAX);
	signal(SIGALRM, count_signal);
	uint64_t none = 0, context = 0, event[4], mask[] = { (uint64_t)&none, 8 };
	/* Containers may forbid either. */
	if (!syscall(SYS_io_setup, 1, &context))
		CHECK(AFTER_WORK(!syscall(SYS_io_pgetevents, context, 1L, 1L, event,
					  &(struct timespec){ 0, 1000000 }, mask)));
	long ring = syscall(SYS_io_uring_setup, 1L, (char[120]){ 0 });
	spin(15);
	ualarm(10000, 0);
	if (ring >= 0)
		CHECK(syscall(SYS_io_uring_enter, ring, 0L, 1L, 1L, &none, 8L) < 0 &&
		      received == 1);
}

static FRAME void blocks_inline_for_good(void)
{
	set_mask_inline(UINT64_MAX);
	spin(300);
}

static FRAME void blocks_inline_in_bursts(void)
{
	TIMES(10)
	{
		set_mask_inline(UINT64_MAX);
		spin(30);
		set_mask_inline(0);
	}
}

static FRAME void blocks_by_syscall(void)
{
	TIMES(15)
	{
		uint64_t all = UINT64_MAX, before;
		syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, 8L);
		spin(20);
		syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, 8L);
	}
}

static FRAME void blocks_by_context(void)
{
	ucontext_t masked, back;
	getcontext(&masked);
	masked.uc_stack = (stack_t){ .ss_sp = malloc(MIB), .ss_size = MIB };
	masked.uc_sigmask = every_bit();
	masked.uc_link = &back;
	makecontext(&masked, (void (*)(void))spin, 1, 300);
	swapcontext(&back, &masked);
}

static FRAME void unblocks_all(void)
{
	set_mask_inline(0);
}

static FRAME void runs_another_with_a_tick_pending(void)
{
	set_mask_inline(UINT64_MAX);
	spin(30);
	execl(program_invocation_name, program_invocation_name, "unblocks_all", NULL);
	CHECK(false);
}

MODES(MODE(blocks_everything), MODE(handles_everything), MODE(resets_everything),
      MODE(profiles_itself), MODE(sleeps_between), MODE(waits_for_urgent), MODE(has_inherited),
      MODE(bequeaths), MODE(masks_a_thread), MODE(masks_a_handler), MODE(changes_user_and_cancels),
      MODE(library_makes_first_thread), MODE(resets_past_the_library), MODE(waits_with_all_blocked),
      MODE(waits_inline_with_all_blocked), MODE(blocks_inline_for_good),
      MODE(blocks_inline_in_bursts), MODE(blocks_by_context),
      MODE(waits_for_requests_with_all_blocked), MODE(blocks_by_syscall), MODE(unblocks_all),
      MODE(has_a_timer_of_its_own), MODE(runs_another_with_a_tick_pending))
