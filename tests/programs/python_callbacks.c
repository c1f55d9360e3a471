/*
 * A thread of C's own calls into Python, which makes a state for each call and frees it afterwards.
 * Like pybind11, this keeps a copy of the pointer to the first state.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_COUNT 200

int PyGILState_Ensure(void);
void PyGILState_Release(int state);
void *PyThreadState_Get(void);

static pthread_key_t key;

static __attribute__((noinline)) void overwrite_freed_memory(void)
{
	void *volatile blocks[BLOCK_COUNT];
	for (size_t i = 0; i < BLOCK_COUNT; i++)
		blocks[i] = memset(malloc(8 * i + 8), 0x40, 8 * i + 8);
	for (size_t i = 0; i < BLOCK_COUNT; i++)
		free(blocks[i]);
}

static void *call_often(void *callback)
{
	for (int i = 0; i < 10; i++) {
		int state = PyGILState_Ensure();
		if (!i)
			pthread_setspecific(key, PyThreadState_Get());
		((void (*)(void))callback)();
		PyGILState_Release(state);
		overwrite_freed_memory();
	}
	return NULL;
}

void call_from_thread(void *callback)
{
	pthread_t thread;
	pthread_key_create(&key, NULL);
	pthread_create(&thread, NULL, call_often, callback);
	pthread_join(thread, NULL);
}
