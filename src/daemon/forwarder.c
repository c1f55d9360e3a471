#include "daemon/forwarder.h"

#include <string.h>

#include "daemon/log.h"
#include "daemon/queue.h"
#include "fleet/destination.h"

#define LONGEST_DELAY G_TIME_SPAN_MINUTE
#define TIME_TO_LEAVE (3 * G_TIME_SPAN_SECOND)

struct forwarder {
	const struct store *store;
	void (*say)(const char *line);
	GThread *thread;    /* from the first destination on */
	int is_outdated;    /* atomic: the thread's destination is no longer wanted */
	int with_arguments; /* atomic */

	GMutex lock; /* over the rest; never held across work on the network or the disk */
	GCond change;
	char *url;
	GHashTable *held; /* the names of files that still grow */
	bool may_have_work;
	bool is_pushing;
	bool is_leaving;
	int64_t retry_at;
	unsigned failures; /* in a row */
	char *trouble;
	int64_t pushed;
};

struct forwarder *forwarder_new(const struct store *store, void (*say)(const char *line))
{
	struct forwarder *forwarder = g_new0(struct forwarder, 1);
	forwarder->store = store;
	forwarder->say = say;
	forwarder->held = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_mutex_init(&forwarder->lock);
	g_cond_init(&forwarder->change);
	return forwarder;
}

G_GNUC_PRINTF(2, 3) static void report(const struct forwarder *forwarder, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	log_line(forwarder->store, line);
	forwarder->say(line);
}

/* The finished files, oldest first. */
static GPtrArray *list_ready(struct forwarder *forwarder)
{
	GPtrArray *paths = queue_list(forwarder->store, QUEUE_WAITING);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&forwarder->lock);
	for (size_t i = paths->len; i--;) {
		if (g_hash_table_contains(forwarder->held, strrchr(paths->pdata[i], '/') + 1))
			g_ptr_array_remove_index(paths, i);
	}
	return paths;
}

/* Files take turns, so one that always meets a server's error does not hold up the others. */
static char *choose_after(struct forwarder *forwarder, const char *last)
{
	g_autoptr(GPtrArray) paths = list_ready(forwarder);
	for (size_t i = 0; i < paths->len; i++) {
		if (g_strcmp0(paths->pdata[i], last) > 0)
			return g_strdup(paths->pdata[i]);
	}
	return paths->len ? g_strdup(paths->pdata[0]) : NULL;
}

/* Returns whether the file has left the queue. */
static bool push(struct forwarder *forwarder, struct destination *destination, const char *path,
		 GError **error)
{
	g_autofree char *name = g_path_get_basename(path);
	g_autoptr(GError) cause = NULL;
	struct parcel_options options = { .with_arguments =
						  g_atomic_int_get(&forwarder->with_arguments) };
	AUTO(parcel) parcel = parcel_new(destination, path, &options, &cause);
	if (parcel && destination_send(destination, parcel, &cause)) {
		for (size_t i = 0; i < parcel->profile->warnings->len; i++)
			log_line(forwarder->store, parcel->profile->warnings->pdata[i]);
		g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&forwarder->lock);
		forwarder->pushed++;
	} else if (!failure_blames_file(cause)) {
		return error_set(error, cause->code, "%s", cause->message);
	}
	if (!queue_remove(forwarder->store, name, cause, error))
		return false;
	if (cause && cause->code != ENOENT)
		report(forwarder, "cannot push %s: %s; it is set aside in %s/" QUEUE_REFUSED, name,
		       cause->message, forwarder->store->path);
	return true;
}

/* An outage gets one line when it starts and one when it ends, not one for each attempt. */
static void note_outcome(struct forwarder *forwarder, const struct destination *destination,
			 const GError *error)
{
	g_mutex_lock(&forwarder->lock);
	bool has_changed = false;
	if (!forwarder->is_outdated) {
		has_changed = !error != !forwarder->trouble;
		g_free(forwarder->trouble);
		forwarder->trouble = error ? g_strdup(error->message) : NULL;
		forwarder->failures = error ? forwarder->failures + 1 : 0;
		forwarder->retry_at =
			g_get_monotonic_time() +
			(error ? destination_back_off(destination, forwarder->failures,
						      LONGEST_DELAY)
			       : 0);
	}
	forwarder->may_have_work = true;
	g_mutex_unlock(&forwarder->lock);
	if (has_changed && error)
		report(forwarder, "cannot push: %s; the files wait, and recording goes on",
		       error->message);
	else if (has_changed)
		report(forwarder, "pushing again");
}

/* Returns false at the end. Otherwise `destination` is the one that is wanted now. */
static bool wait_for_work(struct forwarder *forwarder, struct destination **destination)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&forwarder->lock);
	forwarder->is_pushing = false;
	g_cond_broadcast(&forwarder->change);
	while (!forwarder->is_leaving) {
		if (!forwarder->url || !forwarder->may_have_work)
			g_cond_wait(&forwarder->change, &forwarder->lock);
		else if (!g_cond_wait_until(&forwarder->change, &forwarder->lock,
					    forwarder->retry_at) &&
			 forwarder->url)
			break;
	}
	if (forwarder->is_leaving)
		return false;
	forwarder->may_have_work = false;
	forwarder->is_pushing = true;
	if (forwarder->is_outdated)
		*destination = destination_new(forwarder->url, &forwarder->is_outdated, NULL);
	g_atomic_int_set(&forwarder->is_outdated, false);
	return true;
}

static void *forward(void *data)
{
	struct forwarder *forwarder = data;
	AUTO(destination) destination = NULL;
	g_autofree char *last = NULL;
	for (struct destination *wanted = NULL; wait_for_work(forwarder, &wanted);) {
		if (wanted != destination) {
			g_clear_pointer(&destination, destination_free);
			destination = wanted;
		}
		char *path = choose_after(forwarder, last);
		g_free(last);
		last = path;
		if (!path) {
			destination_hang_up(destination);
			continue;
		}
		g_autoptr(GError) error = NULL;
		push(forwarder, destination, path, &error);
		note_outcome(forwarder, destination, error);
	}
	return NULL;
}

void forwarder_free(struct forwarder *forwarder)
{
	int64_t deadline = g_get_monotonic_time() + TIME_TO_LEAVE;
	g_mutex_lock(&forwarder->lock);
	while (forwarder->url && !forwarder->trouble &&
	       (forwarder->may_have_work || forwarder->is_pushing) &&
	       g_cond_wait_until(&forwarder->change, &forwarder->lock, deadline))
		continue;
	forwarder->is_leaving = true;
	g_atomic_int_set(&forwarder->is_outdated, true);
	g_cond_broadcast(&forwarder->change);
	g_mutex_unlock(&forwarder->lock);
	if (forwarder->thread)
		g_thread_join(forwarder->thread);
	g_mutex_clear(&forwarder->lock);
	g_cond_clear(&forwarder->change);
	g_hash_table_unref(forwarder->held);
	g_free(forwarder->url);
	g_free(forwarder->trouble);
	g_free(forwarder);
}

void forwarder_aim(struct forwarder *forwarder, const char *url, bool with_arguments)
{
	g_atomic_int_set(&forwarder->with_arguments, with_arguments);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&forwarder->lock);
	if (g_strcmp0(url, forwarder->url)) {
		g_free(forwarder->url);
		forwarder->url = g_strdup(url);
		g_atomic_int_set(&forwarder->is_outdated, true);
		g_clear_pointer(&forwarder->trouble, g_free);
	}
	forwarder->retry_at = forwarder->failures = 0;
	forwarder->may_have_work = true;
	g_cond_broadcast(&forwarder->change);
	if (url && !forwarder->thread)
		forwarder->thread = g_thread_new("forwarder", forward, forwarder);
}

bool forwarder_hold(struct forwarder *forwarder, const char *name, GError **error)
{
	g_mutex_lock(&forwarder->lock);
	g_hash_table_add(forwarder->held, g_strdup(name));
	g_mutex_unlock(&forwarder->lock);
	return queue_add(forwarder->store, name, error);
}

void forwarder_release(struct forwarder *forwarder, const char *name)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&forwarder->lock);
	forwarder->may_have_work |= g_hash_table_remove(forwarder->held, name);
	g_cond_broadcast(&forwarder->change);
}

json_t *forwarder_status(struct forwarder *forwarder)
{
	size_t dropped = queue_count_dropped(forwarder->store);
	g_autoptr(GPtrArray) waiting = list_ready(forwarder);
	g_autoptr(GPtrArray) refused = queue_list(forwarder->store, QUEUE_REFUSED);
	if (!forwarder->url && !dropped && !waiting->len && !refused->len)
		return NULL;
	json_t *status = json_object();
	if (dropped)
		json_set_integer(status, "dropped", (int64_t)dropped);
	json_set_integer(status, "waiting", waiting->len);
	json_set_integer(status, "refused", refused->len);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&forwarder->lock);
	json_set_integer(status, "pushed", forwarder->pushed);
	if (forwarder->trouble)
		json_set_text(status, "trouble", forwarder->trouble);
	return status;
}
