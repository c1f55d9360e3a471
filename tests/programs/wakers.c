/* Waits whose causes are known. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "heap.h"

#define WAITERS 8
#define LONG_HOLDS 4
#define LONG_HOLD 50 /* milliseconds */
#define PIPELINE_TIME 300

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t *the_lock = &table_lock;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static volatile int *is_over = &(volatile int){ 0 };

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t has_room, has_items;
	int count;
};

static struct queue jobs, parsed, transformed;

static FRAME void queue_put(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->count == 2)
		pthread_cond_wait(&queue->has_room, &queue->lock);
	queue->count++;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->has_items);
	used(queue);
}

static FRAME void queue_take(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (!queue->count)
		pthread_cond_wait(&queue->has_items, &queue->lock);
	queue->count--;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->has_room);
	used(queue);
}

static FRAME void *idle_worker(void *unused)
{
	queue_take(&jobs);
	return used(NULL);
}

static FRAME void looks_up(void)
{
	pthread_mutex_lock(the_lock);
	TIMES(200) used(NULL);
	pthread_mutex_unlock(the_lock);
	used(NULL);
}

static FRAME void rebuilds(void)
{
	pthread_mutex_lock(the_lock);
	spin(LONG_HOLD);
	pthread_mutex_unlock(the_lock);
	used(NULL);
}

static FRAME void *uses_table(void *number)
{
	if (number) {
		while (!*is_over) {
			looks_up();
			usleep(200);
		}
		return NULL;
	}
	TIMES(LONG_HOLDS)
	{
		usleep(20 * 1000);
		rebuilds();
	}
	*is_over = 1;
	return NULL;
}

/* The idle workers wait for longer than all the others together. */
static FRAME void holder(void)
{
	pthread_t idle[3 * WAITERS];
	TIMES(3 * WAITERS) CHECK(!pthread_create(&idle[repeat], NULL, idle_worker, NULL));
	in_threads(1 + WAITERS, uses_table);
	TIMES(3 * WAITERS) queue_put(&jobs);
	TIMES(3 * WAITERS) pthread_join(idle[repeat], NULL);
}

static FRAME void heap_holder(void)
{
	the_lock = calloc(1, sizeof(*the_lock));
	printf("%p\n", (void *)the_lock);
	holder();
}

static FRAME void process_holder(void)
{
	the_lock = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	is_over = (int *)(the_lock + 1);
	pthread_mutexattr_t shared;
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(the_lock, &shared);
	TIMES(1 + WAITERS)
	if (!fork())
		_exit(!!uses_table((void *)repeat));
	while (wait(NULL) > 0)
		continue;
}

static FRAME void *uses_index(void *number)
{
	for (int round = 0; number ? !*is_over : round < LONG_HOLDS; round++) {
		usleep(number ? 200 : 20 * 1000);
		if (number) {
			pthread_rwlock_rdlock(&index_lock);
		} else {
			pthread_rwlock_wrlock(&index_lock);
			spin(LONG_HOLD);
		}
		pthread_rwlock_unlock(&index_lock);
	}
	*is_over = 1;
	return NULL;
}

static FRAME void readers(void)
{
	in_threads(1 + WAITERS, uses_index);
}

static int slow_stage, item_microseconds;

static INLINED void works(int stage)
{
	for (double end = cpu_milliseconds() + item_microseconds / 1e3;
	     stage == slow_stage && cpu_milliseconds() < end;)
		TIMES(1000) used(NULL);
}

static FRAME void parses(void)
{
	works(0);
	queue_put(&parsed);
	used(NULL);
}

static FRAME void transforms(void)
{
	queue_take(&parsed);
	works(1);
	queue_put(&transformed);
	used(NULL);
}

static FRAME void stores(void)
{
	queue_take(&transformed);
	works(2);
	used(NULL);
}

static FRAME void *stage(void *number)
{
	void (*const stages[])(void) = { parses, transforms, stores };
	TIMES(PIPELINE_TIME * 1000 / item_microseconds) stages[(long)number]();
	return NULL;
}

static FRAME void pipeline(void)
{
	slow_stage = atoi(getenv("SLOW_STAGE"));
	item_microseconds = atoi(getenv("ITEM_MICROSECONDS"));
	in_threads(3, stage);
}

static FRAME void sleeps(int milliseconds)
{
	usleep(milliseconds * 1000);
	used(NULL);
}

static FRAME void receives(int fd)
{
	char byte;
	CHECK(read(fd, &byte, 1) == 1);
}

static FRAME void sends(int fd)
{
	sleeps(100);
	CHECK(write(fd, "", 1) == 1);
}

static FRAME void reaps(void)
{
	CHECK(wait(NULL) > 0);
}

static FRAME void flushes(void)
{
	static char block[64 * KIB];
	int fd = open("flushed", O_WRONLY | O_CREAT, 0600);
	TIMES(100) CHECK(write(fd, block, sizeof(block)) > 0 && !fsync(fd));
}

static FRAME void *keeps_busy(void *unused)
{
	while (!*is_over)
		continue;
	return NULL;
}

/* The busy thread is there for the timer's interrupt to hit. */
static FRAME void kinds(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!bind(listener, (void *)&address, size) && !listen(listener, 1) &&
	      !getsockname(listener, (void *)&address, &size) &&
	      !connect(client, (void *)&address, size));
	if (!fork()) {
		sends(client);
		sleeps(100);
		_exit(0);
	}
	receives(accept(listener, NULL, NULL));
	reaps();
	pthread_t busy;
	CHECK(!pthread_create(&busy, NULL, keeps_busy, NULL));
	TIMES(10) sleeps(10);
	*is_over = 1;
	pthread_join(busy, NULL);
}

static FRAME void disk(void)
{
	flushes();
}

static FRAME void from_outside(void)
{
	puts("ready");
	fflush(stdout);
	receives(0);
}

static FRAME void *in_parallel(void *unused)
{
	spin(200);
	return used(NULL);
}

static FRAME void in_series(void)
{
	spin(200);
	used(NULL);
}

static FRAME void serial_part(void)
{
	in_series();
	in_threads(2, in_parallel);
}

MODES(MODE(holder), MODE(heap_holder), MODE(process_holder), MODE(readers), MODE(pipeline),
      MODE(kinds), MODE(disk), MODE(from_outside), MODE(serial_part))
