#include "symbols/namer.h"

#include <pthread.h>

#include "symbols/kernel_symbols.h"

/* The demangler and the walks through DWARF recurse, whatever "ulimit -s" says. */
#define THREAD_STACK_SIZE (16 << 20)
/* Waking both threads, with cold caches, costs more than naming a few addresses. */
#define BATCH_AGE (100 * G_TIME_SPAN_MILLISECOND)

struct request {
	uint32_t location;
	uint64_t address;
	struct image_names *names;
	const char *kernel_module;
	struct naming results[NAMING_STAGE_COUNT];
};

struct batch {
	GArray *requests;
	GArray *frames[NAMING_STAGE_COUNT];
	int stages_done; /* guarded by the lock */
	int stages_collected;
	int64_t due;
};

struct worker {
	struct namer *namer;
	enum naming_stage stage;
	GAsyncQueue *queue; /* of batches; the worker itself is the sign to stop */
	pthread_t thread;
	bool has_thread;
};

struct namer {
	struct profile *profile;
	namer_listener *listener;
	void *context;
	struct batch *open;
	GQueue submitted;
	struct worker workers[NAMING_STAGE_COUNT];
	struct kernel_symbols *kernel; /* the full stage's */
	GMutex lock;
	GCond progress;
};

static void name_in_kernel(struct namer *namer, struct request *request, GArray *frames)
{
	if (!namer->kernel)
		namer->kernel = kernel_symbols_new();
	struct source_frame frame = {
		.function = kernel_symbols_find(namer->kernel, request->address,
						&request->kernel_module),
	};
	request->results[NAMING_FULL] =
		(struct naming){ .first_frame = frames->len, .frame_count = 1 };
	g_array_append_val(frames, frame);
}

static void hand_to(struct worker *worker, struct batch *batch);

/* Counting asks for every instruction, one after the other. */
static bool continues(const struct request *previous, const struct request *request,
		      enum naming_stage stage)
{
	return request->names == previous->names && request->address >= previous->address &&
	       request->address < previous->results[stage].same_until;
}

static void run_stage(struct worker *worker, struct batch *batch)
{
	struct namer *namer = worker->namer;
	enum naming_stage stage = worker->stage;
	for (size_t i = 0; i < batch->requests->len; i++) {
		struct request *request = &g_array_index(batch->requests, struct request, i);
		if (i && continues(request - 1, request, stage))
			request->results[stage] = request[-1].results[stage];
		else if (request->names)
			request->results[stage] = image_names_find(
				request->names, stage, request->address, batch->frames[stage]);
		else if (stage == NAMING_FULL)
			name_in_kernel(namer, request, batch->frames[stage]);
	}
	g_mutex_lock(&namer->lock);
	batch->stages_done++;
	g_cond_signal(&namer->progress);
	g_mutex_unlock(&namer->lock);
	if (stage == NAMING_QUICK)
		hand_to(&namer->workers[NAMING_FULL], batch);
}

/* Where a limit on processes denied us a thread, names are late rather than missing. */
static void hand_to(struct worker *worker, struct batch *batch)
{
	if (worker->has_thread)
		g_async_queue_push(worker->queue, batch);
	else
		run_stage(worker, batch);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	for (void *item; (item = g_async_queue_pop(worker->queue)) != worker;)
		run_stage(worker, item);
	return NULL;
}

struct namer *namer_new(struct profile *profile, namer_listener *listener, void *context)
{
	struct namer *namer = g_new0(struct namer, 1);
	namer->profile = profile;
	namer->listener = listener;
	namer->context = context;
	g_mutex_init(&namer->lock);
	g_cond_init(&namer->progress);

	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	for (size_t stage = 0; stage < NAMING_STAGE_COUNT; stage++) {
		struct worker *worker = &namer->workers[stage];
		*worker = (struct worker){ namer, stage, .queue = g_async_queue_new() };
		worker->has_thread = !pthread_create(&worker->thread, &attributes, work, worker);
	}
	pthread_attr_destroy(&attributes);
	return namer;
}

static void free_batch(void *pointer)
{
	struct batch *batch = pointer;
	for (size_t i = 0; i < batch->requests->len; i++)
		g_clear_pointer(&g_array_index(batch->requests, struct request, i).names,
				image_names_free);
	g_array_unref(batch->requests);
	for (size_t stage = 0; stage < NAMING_STAGE_COUNT; stage++)
		g_array_unref(batch->frames[stage]);
	g_free(batch);
}

void namer_free(struct namer *namer)
{
	for (size_t stage = 0; stage < NAMING_STAGE_COUNT; stage++) {
		struct worker *worker = &namer->workers[stage];
		g_async_queue_push(worker->queue, worker);
		if (worker->has_thread)
			pthread_join(worker->thread, NULL);
		g_async_queue_unref(worker->queue);
	}
	g_queue_clear_full(&namer->submitted, free_batch);
	g_clear_pointer(&namer->open, free_batch);
	g_clear_pointer(&namer->kernel, kernel_symbols_free);
	g_mutex_clear(&namer->lock);
	g_cond_clear(&namer->progress);
	g_free(namer);
}

static void add_request(struct namer *namer, struct request request)
{
	if (!namer->open) {
		namer->open = g_new0(struct batch, 1);
		namer->open->due = g_get_monotonic_time() + BATCH_AGE;
		namer->open->requests = g_array_new(false, false, sizeof(struct request));
		for (size_t stage = 0; stage < NAMING_STAGE_COUNT; stage++)
			namer->open->frames[stage] =
				g_array_new(false, false, sizeof(struct source_frame));
	}
	g_array_append_val(namer->open->requests, request);
}

void namer_request(struct namer *namer, uint32_t location, struct image_names *names)
{
	add_request(namer, (struct request){
				   .location = location,
				   .address = profile_location(namer->profile, location)->address,
				   .names = image_names_ref(names) });
	/* A new file must be read before it can be overwritten. */
	if (image_names_note_request(names))
		namer->open->due = 0;
}

void namer_request_in_kernel(struct namer *namer, uint32_t location, uint64_t address)
{
	add_request(namer, (struct request){ .location = location, .address = address });
}

/* Returns the location's frame. `known` is that if the caller knows it, or else 0. */
static uint32_t enter_result(struct namer *namer, const struct request *request,
			     enum naming_stage stage, const GArray *frames, uint32_t known)
{
	struct profile *profile = namer->profile;
	const struct naming *naming = &request->results[stage];
	if (!naming->frame_count)
		return 0;
	const struct location *location = profile_location(profile, request->location);
	uint32_t image = location->image;
	if (stage == NAMING_FULL && request->kernel_module)
		image = profile_add_image(profile, (struct image){ .name = request->kernel_module,
								   .kind = IMAGE_KERNEL });
	uint32_t frame = known ?: naming_add_to_profile(naming, frames, image, profile);
	if (frame != location->frame)
		((struct location *)profile_change(profile, PROFILE_LOCATIONS, request->location))
			->frame = frame;
	if (stage == NAMING_FULL && naming->start < naming->end)
		namer->listener(namer->context, request->location, naming->start, naming->end);
	return frame;
}

static int stages_done(struct namer *namer, const struct batch *batch)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&namer->lock);
	return batch->stages_done;
}

static void collect_batch(struct namer *namer, struct batch *batch)
{
	int done = stages_done(namer, batch);
	uint32_t frame = 0;
	for (size_t i = 0; done > batch->stages_collected && i < batch->requests->len; i++) {
		const struct request *request = &g_array_index(batch->requests, struct request, i);
		frame = enter_result(namer, request, done - 1, batch->frames[done - 1],
				     i && continues(request - 1, request, done - 1) ? frame : 0);
	}
	batch->stages_collected = done;
}

/* A batch keeps the files of its images open. */
static void retire_finished_batches(struct namer *namer)
{
	for (struct batch *batch; (batch = g_queue_peek_head(&namer->submitted)) &&
				  stages_done(namer, batch) == NAMING_STAGE_COUNT;) {
		collect_batch(namer, batch);
		free_batch(g_queue_pop_head(&namer->submitted));
	}
}

void namer_submit(struct namer *namer)
{
	retire_finished_batches(namer);
	if (!namer->open)
		return;
	g_queue_push_tail(&namer->submitted, namer->open);
	hand_to(&namer->workers[NAMING_QUICK], g_steal_pointer(&namer->open));
}

void namer_submit_if_due(struct namer *namer)
{
	if (!namer->open || g_get_monotonic_time() >= namer->open->due)
		namer_submit(namer);
}

void namer_collect(struct namer *namer)
{
	retire_finished_batches(namer);
	for (GList *link = namer->submitted.head; link; link = link->next)
		collect_batch(namer, link->data);
}

void namer_wait_for_symbols(struct namer *namer)
{
	namer_submit(namer);
	const struct batch *last = g_queue_peek_tail(&namer->submitted);
	g_mutex_lock(&namer->lock);
	while (last && last->stages_done <= NAMING_QUICK)
		g_cond_wait(&namer->progress, &namer->lock);
	g_mutex_unlock(&namer->lock);
	namer_collect(namer);
}

bool namer_wait(struct namer *namer, int64_t timeout)
{
	namer_submit(namer);
	const struct batch *last = g_queue_peek_tail(&namer->submitted);
	int64_t deadline = g_get_monotonic_time() + timeout;
	g_mutex_lock(&namer->lock);
	while (last && last->stages_done < NAMING_STAGE_COUNT &&
	       g_cond_wait_until(&namer->progress, &namer->lock, deadline))
		continue;
	g_mutex_unlock(&namer->lock);
	namer_collect(namer);
	return g_queue_is_empty(&namer->submitted);
}
