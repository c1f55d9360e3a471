#include "symbols/debug_servers.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/advice.h"
#include "os/library.h"
#include "symbols/user_cache.h"

/* In seconds. A server that works may have to unpack a package before its first byte. */
#define USUAL_TIMEOUT 10
#define PROBE_TIMEOUT 2
#define QUIET_TIME (G_USEC_PER_SEC / 2)

static struct {
	typeof(debuginfod_begin) *begin;
	typeof(debuginfod_set_progressfn) *set_progressfn;
	typeof(debuginfod_set_user_data) *set_user_data;
	typeof(debuginfod_get_user_data) *get_user_data;
	typeof(debuginfod_find_debuginfo) *find_debuginfo;
	typeof(debuginfod_end) *end;
} debuginfod;

/* The lock guards these, and the variable that names the servers. */
static GMutex lock;
static GHashTable *silent_since; /* from a URL to a time() */
static int64_t first_asked_at;

struct request {
	debug_servers_listener *listener;
	struct debug_servers_progress progress;
	long last_count;
	int64_t heard_at;
	bool has_timed_out;
};

/* The library brings curl and TLS with it, so it is loaded only when it is wanted. */
static bool load_library(void)
{
	const struct library_function functions[] = {
		LIBRARY_FUNCTION(debuginfod, debuginfod_, begin),
		LIBRARY_FUNCTION(debuginfod, debuginfod_, set_progressfn),
		LIBRARY_FUNCTION(debuginfod, debuginfod_, set_user_data),
		LIBRARY_FUNCTION(debuginfod, debuginfod_, get_user_data),
		LIBRARY_FUNCTION(debuginfod, debuginfod_, find_debuginfo),
		LIBRARY_FUNCTION(debuginfod, debuginfod_, end),
		{ 0 },
	};
	return library_load(DEBUGINFOD_SONAME, functions, NULL);
}

/* As for the library, 0 or less means none. */
static int read_timeout(void)
{
	const char *text = g_getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
	if (!text || !*text)
		return USUAL_TIMEOUT;
	int64_t seconds = g_ascii_strtoll(text, NULL, 10);
	return seconds > 0 && seconds < INT_MAX ? (int)seconds : INT_MAX;
}

static char *hosts_of(const char *urls)
{
	g_auto(GStrv) list = g_strsplit(urls, " ", -1);
	GString *hosts = g_string_new(NULL);
	for (char **url = list; *url; url++) {
		g_autofree char *host = NULL;
		g_uri_split(*url, G_URI_FLAGS_PARSE_RELAXED, NULL, NULL, &host, NULL, NULL, NULL,
			    NULL, NULL);
		if (**url)
			g_string_append_printf(hosts, "%s%s", hosts->len ? ", " : "",
					       host && *host ? host : "a server");
	}
	return g_string_free(hosts, false);
}

static void tell(const struct request *request, enum debug_servers_event event, const char *urls)
{
	g_autofree char *hosts = hosts_of(urls);
	struct debug_servers_progress progress = request->progress;
	progress.event = event;
	progress.servers = hosts;
	if (request->listener)
		request->listener(&progress);
}

/*
 * Called at least once a second. `count` is of bytes once there are any, and before that of these
 * calls. The library's own timeout does not cover connecting, and is followed by two more tries.
 */
static int watch(debuginfod_client *client, long count, long size)
{
	struct request *request = debuginfod.get_user_data(client);
	int64_t now = g_get_monotonic_time();
	if (count > request->last_count + (size > 0 ? 0 : 1)) {
		request->heard_at = now;
		request->progress.received = count;
		request->progress.size = MAX(size, 0);
	}
	request->last_count = count;
	if (now - first_asked_at > QUIET_TIME)
		tell(request, DEBUG_SERVERS_WAITING, g_getenv(DEBUGINFOD_URLS_ENV_VAR));
	request->has_timed_out |=
		now - request->heard_at >= (int64_t)request->progress.timeout * G_USEC_PER_SEC;
	return request->has_timed_out;
}

/* Some versions of the library note a cancelled request as a file that no server has. */
static void forget_miss(const char *build_id)
{
	g_autofree char *old = g_build_filename(g_get_home_dir(), ".debuginfod_client_cache", NULL);
	g_autofree char *usual =
		g_build_filename(g_get_user_cache_dir(), "debuginfod_client", NULL);
	const char *folder = g_getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR)
				     ?: g_file_test(old, G_FILE_TEST_EXISTS) ? old
									     : usual;
	g_autofree char *note = g_build_filename(folder, build_id, "debuginfo", NULL);
	struct stat status;
	if (!lstat(note, &status) && S_ISREG(status.st_mode) && !status.st_size)
		unlink(note);
}

/*
 * The library takes its servers only from the environment. Giving a variable another value is safe
 * beside readers, since the C library frees nothing. With a blank it looks only in its own cache.
 */
static struct image_file *fetch(struct request *request, const char *urls, const char *build_id)
{
	debuginfod_client *client = debuginfod.begin();
	if (!client)
		return NULL;
	g_autofree char *all = g_strdup(g_getenv(DEBUGINFOD_URLS_ENV_VAR));
	setenv(DEBUGINFOD_URLS_ENV_VAR, urls, true);
	debuginfod.set_user_data(client, request);
	debuginfod.set_progressfn(client, watch);
	request->heard_at = g_get_monotonic_time();
	g_autofree char *path = NULL;
	int fd = debuginfod.find_debuginfo(client, (const unsigned char *)build_id, 0, &path);
	debuginfod.end(client);
	setenv(DEBUGINFOD_URLS_ENV_VAR, all, true);
	tell(request, DEBUG_SERVERS_DONE, urls);
	request->has_timed_out = fd < 0 && (request->has_timed_out || fd == -ETIME);
	if (request->has_timed_out)
		forget_miss(build_id);
	return image_file_new(fd, path ?: build_id);
}

/* Whoever allows more time is asking to try again. */
static char *key_of(const char *url, int timeout)
{
	return g_strdup_printf("silent server %d %s", timeout, url);
}

static bool is_recent(int64_t since)
{
	return (uint64_t)time(NULL) - since < DEBUG_SERVERS_REST_MINUTES * UINT64_C(60);
}

static bool is_resting(const struct request *request, const char *url)
{
	if (is_recent((int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(silent_since, url))))
		return true;
	g_autofree char *key = key_of(url, request->progress.timeout);
	g_autoptr(GBytes) stored = user_cache_read(key);
	int64_t since = 0;
	if (stored && g_bytes_get_size(stored) == sizeof(since))
		memcpy(&since, g_bytes_get_data(stored, NULL), sizeof(since));
	if (!is_recent(since))
		return false;
	g_hash_table_insert(silent_since, g_strdup(url), GSIZE_TO_POINTER(since));
	tell(request, DEBUG_SERVERS_LEFT_OUT, url);
	return true;
}

static void give_up(const struct request *request, const char *url)
{
	int64_t now = time(NULL);
	g_hash_table_insert(silent_since, g_strdup(url), GSIZE_TO_POINTER(now));
	g_autofree char *key = key_of(url, request->progress.timeout);
	g_autoptr(GBytes) stored = g_bytes_new(&now, sizeof(now));
	user_cache_write(key, stored);
	tell(request, DEBUG_SERVERS_GIVEN_UP, url);
}

/* Asks for a file that nobody has, and of which the library cannot remember that. */
static bool is_silent(const struct request *failed, const char *url)
{
	struct request probe = { .listener = failed->listener,
				 .progress.timeout = MIN(failed->progress.timeout, PROBE_TIMEOUT) };
	g_autofree char *id = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
	AUTO(image_file) file = fetch(&probe, url, id);
	return probe.has_timed_out;
}

/* The library does not tell which of several it was waiting for. */
static void give_up_silent(const struct request *failed, const GPtrArray *urls)
{
	bool is_found = false;
	for (size_t i = 0; urls->len > 1 && i < urls->len; i++) {
		if (is_silent(failed, urls->pdata[i])) {
			give_up(failed, urls->pdata[i]);
			is_found = true;
		}
	}
	for (size_t i = 0; !is_found && i < urls->len; i++)
		give_up(failed, urls->pdata[i]);
}

/* The servers that are not resting, with spaces between. NULL if none is named or can be asked. */
static char *choose_servers(const struct request *request, GPtrArray *awake, GError **error)
{
	g_auto(GStrv) all = g_strsplit(g_getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "", " ", -1);
	if (!*all) {
		error_set(error, 0, ADVICE_DEBUGINFOD_URLS);
		return NULL;
	}
	if (!load_library()) {
		error_set(error, 0,
			  "cannot load " DEBUGINFOD_SONAME "; " ADVICE_DEBUGINFOD_LIBRARY);
		return NULL;
	}
	if (!silent_since) {
		silent_since = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		first_asked_at = g_get_monotonic_time();
	}
	GString *urls = g_string_new(" ");
	for (char **url = all; *url; url++) {
		if (!**url || is_resting(request, *url))
			continue;
		g_ptr_array_add(awake, g_strdup(*url));
		g_string_append_printf(urls, "%s ", *url);
	}
	return g_string_free(urls, false);
}

char *debug_servers_list(GError **error)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
	struct request request = { .progress.timeout = read_timeout() };
	g_autoptr(GPtrArray) awake = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *urls = choose_servers(&request, awake, error);
	if (!urls || awake->len)
		return urls ? hosts_of(urls) : NULL;
	g_autofree char *silent = hosts_of(g_getenv(DEBUGINFOD_URLS_ENV_VAR));
	if (*silent)
		error_set(error, ETIME,
			  "%s did not answer lately and is left out; " ADVICE_DEBUGINFOD_TIMEOUT
			  " from %d to try again",
			  silent, request.progress.timeout);
	else
		error_set(error, 0, ADVICE_DEBUGINFOD_URLS);
	return NULL;
}

struct image_file *debug_servers_ask(const char *build_id, debug_servers_listener *listener)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
	struct request request = { .listener = listener, .progress.timeout = read_timeout() };
	g_autoptr(GPtrArray) awake = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *urls = choose_servers(&request, awake, NULL);
	if (!urls)
		return NULL;
	struct image_file *file = fetch(&request, urls, build_id);
	if (request.has_timed_out)
		give_up_silent(&request, awake);
	return file;
}
