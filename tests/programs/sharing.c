/* Threads that share cache lines, and threads that only seem to. The argument names a case. */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define TIMES 200000
#define ROUNDS 20
#define CROWD 48
#define LINE __attribute__((aligned(64)))
#define APART __attribute__((noinline))

struct pair {
	volatile int left;
	volatile int right;
};

struct LINE own_line {
	volatile int value;
};

static struct {
	struct pair pair;
	char rest[56];
} counters LINE;
static struct own_line padded[2];
static struct {
	long id;
	struct pair pairs[2][3];
} nested LINE;
static volatile int slots[CROWD] LINE, elements[4096] LINE;
static struct LINE {
	atomic_long value;
} total;
static struct LINE {
	pthread_mutex_t mutex;
	long value;
} guarded = { PTHREAD_MUTEX_INITIALIZER };
static struct LINE __attribute__((packed)) {
	char start[60];
	volatile long across;
	volatile int after;
} straddled;

static void *volatile argument;

static APART void add_left(struct pair *pair, int times)
{
	for (int i = 0; i < times; i++)
		pair->left++; /* LEFT */
}

static APART void add_right(struct pair *pair, int times)
{
	for (int i = 0; i < times; i++)
		pair->right++; /* RIGHT */
}

static APART void add(volatile int *value)
{
	for (int i = 0; i < TIMES; i++)
		++*value;
}

static void add_side(long side, struct pair *pair, int times)
{
	(side ? add_right : add_left)(pair, times);
}

static void run(long count, void (*work)(long))
{
	pthread_t threads[CROWD];
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, (void *(*)(void *))(void (*)(void))work,
			       (void *)i);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void fight(long side)
{
	add_side(side, argument ?: &counters.pair, TIMES);
}

/* With the direction flag set, which must neither reach the C code of a probe nor get lost. */
static void fight_backwards(long side)
{
	volatile int *own = side ? &counters.pair.right : &counters.pair.left;
	for (int i = 0; i < TIMES; i++) {
		char bytes[2], *at = bytes + 1;
		__asm__ volatile("std; mov %0, %%eax; inc %%eax; mov %%eax, %0; lodsb; cld"
				 : "+m"(*own), "+S"(at)
				 :
				 : "rax");
		if (at != bytes)
			abort();
	}
}

/* Neither a lock nor output orders the threads, in whichever order they get there. */
static void fight_and_talk(long side)
{
	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&guarded.mutex);
		guarded.value++;
		pthread_mutex_unlock(&guarded.mutex);
		printf("%d\n", i);
		free(argument = malloc(100));
		add_side(side, &counters.pair, TIMES / ROUNDS);
	}
}

static void keep_apart(long side)
{
	add(&padded[side].value);
}

static void use_slot(long index)
{
	add(&slots[index]);
}

static void interleave(long side)
{
	for (int pass = 0; pass < 10; pass++) {
		for (long i = side; i < 4096; i += 2)
			elements[i] = pass;
	}
}

static void straddle(long side)
{
	for (int i = 0; i < TIMES; i++) {
		if (side)
			straddled.across = i;
		else
			straddled.after = i;
	}
}

static void add_atomically(long side)
{
	for (int i = 0; i < TIMES; i++)
		atomic_fetch_add(&total.value, 1); /* ATOMIC */
}

static void add_under_lock(long side)
{
	for (int i = 0; i < TIMES; i++) {
		pthread_mutex_lock(&guarded.mutex);
		guarded.value++;
		pthread_mutex_unlock(&guarded.mutex);
	}
}

static void only_read(long side)
{
	for (int i = 0; i < TIMES; i++)
		padded[side].value = counters.pair.left + counters.pair.right;
}

/* The ways of taking turns. Each waits for the turn of `side`, works, and passes it on. */
static pthread_barrier_t barrier;
static sem_t semaphores[2];
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct LINE {
	atomic_long side;
} turn;
static int pipes[2][2];

static void work_in_turn(long side)
{
	add_side(side, &counters.pair, TIMES / ROUNDS);
}

static void turn_by_barrier(long side)
{
	for (int i = 0; i < 2 * ROUNDS; i++) {
		if (i % 2 == side)
			work_in_turn(side);
		pthread_barrier_wait(&barrier);
	}
}

static void fight_between_barriers(long side)
{
	for (int i = 0; i < ROUNDS; i++) {
		work_in_turn(side);
		pthread_barrier_wait(&barrier);
	}
}

static void turn_by_semaphore(long side)
{
	for (int i = 0; i < ROUNDS; i++) {
		sem_wait(&semaphores[side]);
		work_in_turn(side);
		sem_post(&semaphores[!side]);
	}
}

static void turn_by_condition(long side)
{
	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&guarded.mutex);
		while (guarded.value != side)
			pthread_cond_wait(&changed, &guarded.mutex);
		pthread_mutex_unlock(&guarded.mutex);
		work_in_turn(side);
		pthread_mutex_lock(&guarded.mutex);
		guarded.value = !side;
		pthread_cond_broadcast(&changed);
		pthread_mutex_unlock(&guarded.mutex);
	}
}

static void turn_by_flag(long side)
{
	for (int i = 0; i < ROUNDS; i++) {
		while (atomic_load(&turn.side) != side)
			sched_yield();
		work_in_turn(side);
		atomic_store(&turn.side, !side);
	}
}

static void turn_by_pipe(long side)
{
	char token;
	for (int i = 0; i < ROUNDS && read(pipes[side][0], &token, 1) == 1; i++) {
		work_in_turn(side);
		if (write(pipes[!side][1], &token, 1) != 1)
			abort();
	}
}

/* A pool whose workers each get a job in every round: all at once, or one after the other. */
static struct {
	int jobs[2], pending;
} pool LINE;
static int pool_width;

static void serve_pool(long side)
{
	for (int i = 0; i < ROUNDS * (side < 2 ? 1 : 2 / pool_width); i++) {
		pthread_mutex_lock(&guarded.mutex);
		if (side == 2) {
			for (int each = 0; each < pool_width; each++)
				pool.jobs[(i + each) % 2] = 1;
			pool.pending = pool_width;
			pthread_cond_broadcast(&changed);
			while (pool.pending)
				pthread_cond_wait(&changed, &guarded.mutex);
		} else {
			while (!pool.jobs[side])
				pthread_cond_wait(&changed, &guarded.mutex);
			pool.jobs[side] = 0;
			pthread_mutex_unlock(&guarded.mutex);
			work_in_turn(side);
			pthread_mutex_lock(&guarded.mutex);
			if (!--pool.pending)
				pthread_cond_broadcast(&changed);
		}
		pthread_mutex_unlock(&guarded.mutex);
	}
}

/* Small blocks pass through a queue so fast that only their reuse tells it from a fight. */
static void hand_over(long side)
{
	static struct pair *waiting;
	for (int i = 0; i < 3000; i++) {
		struct pair *pair = side ? NULL : malloc(sizeof(*pair));
		if (pair)
			pair->left = pair->right = i;
		pthread_mutex_lock(&guarded.mutex);
		while (side ? !waiting : !!waiting)
			pthread_cond_wait(&changed, &guarded.mutex);
		struct pair *taken = waiting;
		waiting = pair;
		pthread_cond_signal(&changed);
		pthread_mutex_unlock(&guarded.mutex);
		if (taken && taken->left != taken->right)
			abort();
		free(taken);
	}
}

/* The lock keeps the threads apart without ordering them, so both get the same address. */
static void reuse(long side)
{
	pthread_mutex_lock(&guarded.mutex);
	struct pair *pair = calloc(1, 1 << 20);
	printf("%p\n", (void *)pair);
	add_side(side, pair, TIMES);
	free(pair);
	pthread_mutex_unlock(&guarded.mutex);
}

static struct pair *neighbours[2];

static void use_neighbour(long side)
{
	add_left(neighbours[side], TIMES);
}

static APART void share_block(void)
{
	struct pair *block = malloc(sizeof(*block)); /* ALLOCATION */
	argument = block;
	run(2, fight);
	free(block);
}

static APART void share_neighbours(void)
{
	for (int i = 0; !i || (uintptr_t)neighbours[0] / 64 != (uintptr_t)neighbours[1] / 64; i++)
		neighbours[i % 2] = malloc(sizeof(struct pair));
	run(2, use_neighbour);
}

static APART void share_stack(void)
{
	struct pair local __attribute__((aligned(8))) = { 0 };
	argument = &local;
	run(2, fight);
	argument = NULL;
}

static void take_tick(int number)
{
}

static void start_ticks(void)
{
	signal(SIGALRM, take_tick);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
}

static void mask_ticks(int how)
{
	sigset_t ticks;
	sigemptyset(&ticks);
	sigaddset(&ticks, SIGALRM);
	pthread_sigmask(how, &ticks, NULL);
}

/* Each post ends a segment that has touched many lines, which is long work for the translator. */
static void sweep_and_post(long side)
{
	static struct own_line lines[2][2048];
	sem_t posted;
	sem_init(&posted, 0, 0);
	mask_ticks(SIG_UNBLOCK);
	for (int round = 0; round < 400; round++) {
		for (size_t i = 0; i < sizeof(*lines) / sizeof(**lines); i++)
			lines[side][i].value++;
		sem_post(&posted);
	}
}

static void wait_in_line(long index)
{
	pthread_barrier_wait(&barrier);
}

static void *arrive_and_stay(void *unused)
{
	pthread_barrier_wait(&barrier);
	pause();
	return NULL;
}

#define IS(name) !strcmp(argv[1], name)

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*work)(long);
	} cases[] = {
		{ "global", fight },
		{ "backwards", fight_backwards },
		{ "talking", fight_and_talk },
		{ "padded", keep_apart },
		{ "interleaved", interleave },
		{ "straddling", straddle },
		{ "atomic", add_atomically },
		{ "mutex", add_under_lock },
		{ "barrier", turn_by_barrier },
		{ "phases", fight_between_barriers },
		{ "semaphore", turn_by_semaphore },
		{ "condition", turn_by_condition },
		{ "flag", turn_by_flag },
		{ "pipe", turn_by_pipe },
		{ "handover", hand_over },
		{ "reuse", reuse },
	};
	pthread_barrier_init(&barrier, NULL, 2);
	sem_init(&semaphores[0], 0, 1);
	sem_init(&semaphores[1], 0, 0);
	if (pipe(pipes[0]) || pipe(pipes[1]) || write(pipes[0][1], "", 1) != 1)
		return 1;
	if (IS("reuse"))
		mallopt(M_MMAP_THRESHOLD, 1 << 16);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		if (IS(cases[i].name))
			run(2, cases[i].work);
	}
	if (IS("sequential")) {
		run(1, fight);
		argument = (int *)&counters.pair + 1;
		run(1, fight);
	} else if (IS("readers")) {
		add_left(&counters.pair, TIMES);
		run(2, only_read);
		add_right(&counters.pair, TIMES);
	} else if (IS("pool") || IS("pool-in-turns")) {
		pool_width = IS("pool") ? 2 : 1;
		run(3, serve_pool);
	} else if (IS("nested")) {
		argument = &nested.pairs[1][2];
		run(2, fight);
	} else if (IS("block")) {
		share_block();
	} else if (IS("neighbours")) {
		share_neighbours();
	} else if (IS("stack")) {
		share_stack();
	} else if (IS("crowd")) {
		run(CROWD, use_slot);
	} else if (IS("too-many")) {
		/* A thread that was created need not have run when the program ends. */
		pthread_barrier_init(&barrier, NULL, 260 + 2);
		for (int i = 0; i < 260; i++)
			pthread_create(&(pthread_t){ 0 }, NULL, arrive_and_stay, NULL);
		run(2, wait_in_line);
	} else if (IS("signals")) {
		start_ticks();
		run(2, fight);
	} else if (IS("signals-and-posts")) {
		/* Or the idle first thread would get them all. */
		mask_ticks(SIG_BLOCK);
		start_ticks();
		run(2, sweep_and_post);
	} else if (IS("killed")) {
		run(2, fight);
		raise(SIGKILL);
	} else if (IS("forked") && !fork()) {
		run(2, fight);
	}
	printf("%d %d\n", counters.pair.left, counters.pair.right);
	return 0;
}
