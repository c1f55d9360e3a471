#include "symbols/namer.h"

#include <pthread.h>

#include "symbols/kernel_symbols.h"

/* The demangler and the walks through DWARF recurse, whatever "ulimit -s" says. */
#define THREAD_STACK_SIZE (16 << 20)
/* Waking both threads, with cold caches, costs more than naming a few addresses. */
#define BATCH_AGE (100 * G_TIME_SPAN_MILLISECOND)

/* Counting makes one for each instruction, and all may wait while debug information is read. */
struct request {
	uint64_t address;
	uint32_t location;
	uint32_t image; /* indexes its batch's */
};

/* The result for some requests in a row. */
struct answer {
	struct naming naming;
	const char *kernel_module;
	uint32_t request_count;
};

struct batch {
	GArray *requests;
	GPtrArray *images; /* of image_names, or NULL for the kernel; one may be there twice */
	GArray *answers[NAMING_STAGE_COUNT];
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

static struct answer name_in_kernel(struct namer *namer, uint64_t address, GArray *frames)
{
	if (!namer->kernel)
		namer->kernel = kernel_symbols_new();
	struct answer answer = { .naming = { .first_frame = frames->len, .frame_count = 1 } };
	struct source_frame frame = {
		.function = kernel_symbols_find(namer->kernel, address, &answer.kernel_module),
	};
	g_array_append_val(frames, frame);
	return answer;
}

static void hand_to(struct worker *worker, struct batch *batch);

static const struct request *request_at(const struct batch *batch, size_t index)
{
	return &g_array_index(batch->requests, struct request, index);
}

/* Counting asks for every instruction, one after the other. */
static uint32_t count_alike(const struct batch *batch, size_t first, uint64_t same_until)
{
	const struct request *start = request_at(batch, first), *next = start + 1;
	while (next != request_at(batch, batch->requests->len) && next->image == start->image &&
	       next->address >= start->address && next->address < same_until)
		next++;
	return next - start;
}

static void run_stage(struct worker *worker, struct batch *batch)
{
	struct namer *namer = worker->namer;
	enum naming_stage stage = worker->stage;
	for (size_t i = 0; i < batch->requests->len;) {
		const struct request *request = request_at(batch, i);
		struct image_names *names = batch->images->pdata[request->image];
		struct answer answer = { 0 };
		if (names)
			answer.naming = image_names_find(names, stage, request->address,
							 batch->frames[stage]);
		else if (stage == NAMING_FULL)
			answer = name_in_kernel(namer, request->address, batch->frames[stage]);
		answer.request_count = count_alike(batch, i, answer.naming.same_until);
		g_array_append_val(batch->answers[stage], answer);
		i += answer.request_count;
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

static void free_results(struct batch *batch, enum naming_stage stage)
{
	g_clear_pointer(&batch->answers[stage], g_array_unref);
	g_clear_pointer(&batch->frames[stage], g_array_unref);
}

static void free_batch(void *pointer)
{
	struct batch *batch = pointer;
	for (size_t i = 0; i < batch->images->len; i++)
		g_clear_pointer(&batch->images->pdata[i], image_names_free);
	g_ptr_array_unref(batch->images);
	g_array_unref(batch->requests);
	for (size_t stage = 0; stage < NAMING_STAGE_COUNT; stage++)
		free_results(batch, stage);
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

static struct batch *batch_new(void)
{
	struct batch *batch = g_new0(struct batch, 1);
	batch->due = g_get_monotonic_time() + BATCH_AGE;
	batch->requests = g_array_new(false, false, sizeof(struct request));
	batch->images = g_ptr_array_new();
	for (size_t stage = 0; stage < NAMING_STAGE_COUNT; stage++) {
		batch->answers[stage] = g_array_new(false, false, sizeof(struct answer));
		batch->frames[stage] = g_array_new(false, false, sizeof(struct source_frame));
	}
	return batch;
}

static void add_request(struct namer *namer, uint32_t location, uint64_t address,
			struct image_names *names)
{
	namer->open = namer->open ?: batch_new();
	GPtrArray *images = namer->open->images;
	if (!images->len || images->pdata[images->len - 1] != names)
		g_ptr_array_add(images, names ? image_names_ref(names) : NULL);
	struct request request = { .address = address,
				   .location = location,
				   .image = images->len - 1 };
	g_array_append_val(namer->open->requests, request);
}

void namer_request(struct namer *namer, uint32_t location, struct image_names *names)
{
	add_request(namer, location, profile_location(namer->profile, location)->address, names);
	/* A new file must be read before it can be overwritten. */
	if (image_names_note_request(names))
		namer->open->due = 0;
}

void namer_request_in_kernel(struct namer *namer, uint32_t location, uint64_t address)
{
	add_request(namer, location, address, NULL);
}

/* `requests` are those that the answer is for. */
static void enter_answer(struct namer *namer, const struct answer *answer,
			 const struct request *requests, enum naming_stage stage,
			 const GArray *frames)
{
	struct profile *profile = namer->profile;
	const struct naming *naming = &answer->naming;
	if (!naming->frame_count)
		return;
	uint32_t image = profile_location(profile, requests->location)->image;
	if (answer->kernel_module)
		image = profile_add_image(profile, (struct image){ .name = answer->kernel_module,
								   .kind = IMAGE_KERNEL });
	uint32_t frame = naming_add_to_profile(naming, frames, image, profile);
	for (size_t i = 0; i < answer->request_count; i++) {
		uint32_t location = requests[i].location;
		if (frame != profile_location(profile, location)->frame)
			((struct location *)profile_change(profile, PROFILE_LOCATIONS, location))
				->frame = frame;
		if (stage == NAMING_FULL && naming->start < naming->end)
			namer->listener(namer->context, location, naming->start, naming->end);
	}
}

static int stages_done(struct namer *namer, const struct batch *batch)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&namer->lock);
	return batch->stages_done;
}

static void collect_batch(struct namer *namer, struct batch *batch)
{
	int done = stages_done(namer, batch);
	if (done == batch->stages_collected)
		return;
	enum naming_stage stage = done - 1;
	const struct request *requests = request_at(batch, 0);
	for (size_t i = 0; i < batch->answers[stage]->len; i++) {
		const struct answer *answer =
			&g_array_index(batch->answers[stage], struct answer, i);
		enter_answer(namer, answer, requests, stage, batch->frames[stage]);
		requests += answer->request_count;
	}
	free_results(batch, stage);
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
