#include "fleet/http.h"

#include <curl/curl.h>
#include <libdeflate.h>

#include "fleet/credentials.h"
#include "os/library.h"
#include "text/text.h"

#define MAX_CONNECT_SECONDS 10L
/* Sending a request may last this many timeouts, as long as bytes keep moving. */
#define TIMEOUTS_IN_ALL 10
#define MAX_REFUSAL_SIZE (64 << 10)
#define MAX_QUOTED_LENGTH 400
#define GZIP_LEVEL 3

/* clang-format off */
#define FUNCTIONS(F) \
	F(easy_init) F(easy_cleanup) F(easy_reset) F(easy_setopt) F(easy_perform) F(easy_getinfo) \
	F(easy_strerror) F(slist_append) F(slist_free_all) \
	F(mime_init) F(mime_free) F(mime_addpart) F(mime_name) F(mime_filename) F(mime_data)
/* clang-format on */
#define DECLARE(name) typeof(curl_##name) *name;
#define DESCRIBE(name) LIBRARY_FUNCTION(curl, curl_, name),

static struct {
	FUNCTIONS(DECLARE)
} curl;

struct http {
	const struct address *address;
	const int *cancelled;
	struct credentials credentials;
	CURL *handle;
	size_t server;
	int64_t retry_after;
};

struct exchange {
	struct http *http;
	const struct http_request *request;
	GString *reply;
	bool is_too_long;
	bool has_stalled;
	curl_off_t bytes_sent;
	int64_t sent_at; /* the last of them; the whole reply is due a timeout later */
	char trouble[CURL_ERROR_SIZE];
};

struct http *http_new(const struct address *address, const int *cancelled, GError **error)
{
	static const struct library_function functions[] = { FUNCTIONS(DESCRIBE){ 0 } };
	AUTO(http) http = g_new0(struct http, 1);
	http->address = address;
	http->cancelled = cancelled;
	if (!credentials_init(&http->credentials, address->credentials_file, error))
		return NULL;
	g_autoptr(GError) cause = NULL;
	if (library_load("libcurl.so.4", functions, &cause) && (http->handle = curl.easy_init()))
		return g_steal_pointer(&http);
	error_set(error, FAILURE_OF_SETUP, "%s", cause ? cause->message : "cannot start libcurl");
	return NULL;
}

void http_free(struct http *http)
{
	if (http->handle)
		curl.easy_cleanup(http->handle);
	credentials_deinit(&http->credentials);
	g_free(http);
}

size_t http_server(const struct http *http)
{
	return http->server;
}

const char *http_server_name(const struct http *http)
{
	return http->address->servers[http->server];
}

void http_use_server(struct http *http, size_t index)
{
	http->server = index % g_strv_length(http->address->servers);
}

int64_t http_retry_after(const struct http *http)
{
	return http->retry_after;
}

static long status_of(const struct http *http)
{
	long status = 0;
	curl.easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static bool is_success(long status)
{
	return status / 100 == 2;
}

static size_t receive(char *bytes, size_t one, size_t size, void *data)
{
	struct exchange *exchange = data;
	size_t limit = is_success(status_of(exchange->http)) ? exchange->request->max_reply
							     : MAX_REFUSAL_SIZE;
	exchange->is_too_long = exchange->reply->len + size > limit;
	if (exchange->is_too_long)
		return 0;
	g_string_append_len(exchange->reply, bytes, (gssize)size);
	return size;
}

/* libcurl's own limit on speed averages over several seconds, and so would act late. */
static int should_give_up(void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			  curl_off_t sent)
{
	struct exchange *exchange = data;
	const struct http *http = exchange->http;
	int64_t now = g_get_monotonic_time();
	if (sent != exchange->bytes_sent)
		exchange->sent_at = now;
	exchange->bytes_sent = sent;
	exchange->has_stalled = now - exchange->sent_at >= http->address->timeout;
	return exchange->has_stalled || (http->cancelled && g_atomic_int_get(http->cancelled));
}

/* libcurl verifies the certificate and follows no redirect unless it is told otherwise. */
static void set_connection(struct http *http)
{
	CURL *handle = http->handle;
	long seconds = MIN(http->address->timeout, G_TIME_SPAN_DAY) / G_TIME_SPAN_SECOND;
	curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	curl.easy_setopt(handle, CURLOPT_USERAGENT, "tally/" TALLY_VERSION);
	curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, MIN(seconds, MAX_CONNECT_SECONDS));
	curl.easy_setopt(handle, CURLOPT_TIMEOUT, seconds * TIMEOUTS_IN_ALL);
	if (http->address->ca_file) {
		curl.easy_setopt(handle, CURLOPT_CAINFO, http->address->ca_file);
		curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
	}
}

static struct curl_slist *list_headers(const struct http *http, const struct http_request *request)
{
	const char *tenant = http->address->tenant;
	g_autofree char *scope = tenant ? g_strconcat("X-Scope-OrgID: ", tenant, NULL) : NULL;
	const char *lines[] = {
		"Expect:", /* saves a round trip */
		request->form_file ? NULL : "Content-Type: application/octet-stream",
		request->header,
		http->credentials.header,
		scope,
	};
	struct curl_slist *list = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		list = lines[i] ? curl.slist_append(list, lines[i]) : list;
	return list;
}

/* Returns the form, if there is one, for the caller to free. */
static curl_mime *set_body(CURL *handle, const struct http_request *request)
{
	if (!request->form_file) {
		curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
		curl.easy_setopt(handle, CURLOPT_POSTFIELDS, request->body);
		return NULL;
	}
	curl_mime *form = curl.mime_init(handle);
	curl_mimepart *part = curl.mime_addpart(form);
	curl.mime_name(part, request->form_file);
	curl.mime_filename(part, request->form_file);
	curl.mime_data(part, request->body, request->size);
	curl.easy_setopt(handle, CURLOPT_MIMEPOST, form);
	return form;
}

static CURLcode perform(struct exchange *exchange)
{
	struct http *http = exchange->http;
	g_autofree char *url = g_strconcat(http_server_name(http), exchange->request->target, NULL);
	struct curl_slist *headers = list_headers(http, exchange->request);
	curl.easy_reset(http->handle);
	set_connection(http);
	curl_mime *form = set_body(http->handle, exchange->request);
	curl.easy_setopt(http->handle, CURLOPT_URL, url);
	curl.easy_setopt(http->handle, CURLOPT_HTTPHEADER, headers);
	curl.easy_setopt(http->handle, CURLOPT_WRITEFUNCTION, receive);
	curl.easy_setopt(http->handle, CURLOPT_WRITEDATA, exchange);
	curl.easy_setopt(http->handle, CURLOPT_NOPROGRESS, 0L);
	curl.easy_setopt(http->handle, CURLOPT_XFERINFOFUNCTION, should_give_up);
	curl.easy_setopt(http->handle, CURLOPT_XFERINFODATA, exchange);
	curl.easy_setopt(http->handle, CURLOPT_ERRORBUFFER, exchange->trouble);
	CURLcode result = curl.easy_perform(http->handle);
	curl.easy_setopt(http->handle, CURLOPT_ERRORBUFFER, NULL);
	curl.easy_setopt(http->handle, CURLOPT_NOPROGRESS, 1L);
	curl.mime_free(form);
	curl.slist_free_all(headers);

	curl_off_t seconds = 0;
	curl.easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &seconds);
	http->retry_after = CLAMP(seconds, 0, INT32_MAX) * G_TIME_SPAN_SECOND;
	return result;
}

static enum failure failure_of(long status)
{
	if (status == 408 || status == 429 || status == 499 || status >= 500)
		return FAILURE_PASSING;
	bool is_about_us = status < 400 || status == 401 || status == 403 || status == 404 ||
			   status == 405 || status == 407;
	return is_about_us ? FAILURE_OF_SETUP : FAILURE_OF_FILE;
}

/* One short line that is fit for a terminal and a log. */
static char *quote(const struct http *http, GString *text)
{
	credentials_hide(&http->credentials, text);
	g_strstrip(g_strdelimit(text->str, "\r\n\t", ' '));
	g_autofree char *start = g_strndup(text->str, MAX_QUOTED_LENGTH);
	g_autofree char *printable = text_printable(start);
	return g_strconcat(printable, strlen(text->str) > MAX_QUOTED_LENGTH ? "…" : "", NULL);
}

static const char *advice_on(const struct http *http, long status)
{
	if (status / 100 == 3)
		return "; Tally follows no redirect, so give the final URL";
	if (status != 401 && status != 403)
		return "";
	return http->credentials.header ? "; check the credentials"
					: "; give credentials in " CREDENTIALS_VARIABLE
					  " or with ?credentials-file=FILE";
}

static void report_refusal(struct exchange *exchange, long status, GError **error)
{
	const struct http *http = exchange->http;
	enum failure failure =
		exchange->request->explain(status, exchange->reply, failure_of(status));
	g_autofree char *words = quote(http, exchange->reply);
	error_set(error, failure, "%s answered %ld%s%s%s", http_server_name(http), status,
		  *words ? ": " : "", words, advice_on(http, status));
}

static void report_trouble(struct exchange *exchange, CURLcode result, GError **error)
{
	const char *server = http_server_name(exchange->http);
	g_string_assign(exchange->reply,
			*exchange->trouble ? exchange->trouble : curl.easy_strerror(result));
	g_autofree char *cause = quote(exchange->http, exchange->reply);
	if (exchange->is_too_long)
		error_set(error, FAILURE_OF_SETUP, "the reply of %s is over the limit of %zu KiB",
			  server, exchange->request->max_reply >> 10);
	else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
		error_set(error, FAILURE_OF_SETUP,
			  "cannot verify %s: %s; ?ca-file=FILE names a private authority", server,
			  cause);
	else if (exchange->has_stalled)
		error_set(error, FAILURE_PASSING, "%s from %s in %.0f s; ?timeout=TIME allows more",
			  status_of(exchange->http) ? "only a part of an answer" : "no answer",
			  server, (double)exchange->http->address->timeout / G_TIME_SPAN_SECOND);
	else if (status_of(exchange->http))
		error_set(error, FAILURE_PASSING, "the reply of %s was cut short: %s", server,
			  cause);
	else
		error_set(error, FAILURE_PASSING, "%s %s: %s",
			  result == CURLE_COULDNT_CONNECT || result == CURLE_COULDNT_RESOLVE_HOST
				  ? "cannot reach"
				  : "no answer from",
			  server, cause);
}

GBytes *http_post(struct http *http, const struct http_request *request, GError **error)
{
	g_autoptr(GString) reply = g_string_new(NULL);
	struct exchange exchange = { http, request, .reply = reply,
				     .sent_at = g_get_monotonic_time() };
	CURLcode result = perform(&exchange);
	long status = status_of(http);
	if (status >= 300)
		report_refusal(&exchange, status, error);
	else if (result != CURLE_OK || !is_success(status))
		report_trouble(&exchange, result, error);
	else
		return g_string_free_to_bytes(g_steal_pointer(&reply));
	return NULL;
}

GBytes *http_gzip(const void *data, size_t size)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
	size_t room = libdeflate_gzip_compress_bound(compressor, size);
	void *packed = g_malloc(room);
	size = libdeflate_gzip_compress(compressor, data, size, packed, room);
	libdeflate_free_compressor(compressor);
	return g_bytes_new_take(packed, size);
}
