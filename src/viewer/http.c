#include "viewer/http.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <sys/random.h>
#include <unistd.h>

#include "os/library.h"
#include "text/json.h"

#define LIBRARY "libmicrohttpd.so.12"
#define FUNCTION(name) LIBRARY_FUNCTION(mhd, MHD_, name)
#define SECRET_LENGTH 32
#define MAX_CONNECTIONS 256
#define IDLE_SECONDS 120
#define WAIT_MS 500
/* For the request line and the headers. A function's name may take many kilobytes. */
#define CONNECTION_MEMORY (512 << 10)

static struct {
	typeof(MHD_start_daemon) *start_daemon;
	typeof(MHD_stop_daemon) *stop_daemon;
	typeof(MHD_run_wait) *run_wait;
	typeof(MHD_lookup_connection_value) *lookup_connection_value;
	typeof(MHD_create_response_from_buffer_with_free_callback_cls)
		*create_response_from_buffer_with_free_callback_cls;
	typeof(MHD_add_response_header) *add_response_header;
	typeof(MHD_queue_response) *queue_response;
	typeof(MHD_destroy_response) *destroy_response;
} mhd;

static const char *const safety_headers[][2] = {
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
	  "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "Referrer-Policy", "same-origin" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Cache-Control", "no-store" },
};

struct http_server {
	struct MHD_Daemon *daemon;
	unsigned port;
	char token[SECRET_LENGTH + 1];
	char ticket[SECRET_LENGTH + 1];
	bool has_ticket;
	http_handler *handler;
	void *context;
};

/* A request while it arrives. */
struct exchange {
	char *target;
	GString *body;
	bool has_begun;
};

static bool make_secret(char secret[static SECRET_LENGTH + 1], GError **error)
{
	uint8_t bytes[SECRET_LENGTH / 2];
	if (getentropy(bytes, sizeof(bytes)))
		return error_set(error, errno, "cannot make a secret: %s", g_strerror(errno));
	for (size_t i = 0; i < sizeof(bytes); i++)
		g_snprintf(secret + 2 * i, 3, "%02x", bytes[i]);
	return true;
}

/* Takes the same time wherever they differ. */
static bool starts_with_secret(const char *target, const char *secret)
{
	if (*target != '/' || strlen(target) <= SECRET_LENGTH)
		return false;
	volatile int difference = 0;
	for (size_t i = 0; i < SECRET_LENGTH; i++)
		difference |= target[1 + i] ^ secret[i];
	return !difference;
}

struct http_reply http_refuse(unsigned status, const char *message)
{
	g_autoptr(json_t) object = json_pack("{so}", "error", json_text(message));
	char *text = json_dumps(object, 0);
	return (struct http_reply){ status, "application/json",
				    g_bytes_new_take(text, strlen(text)) };
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct http_reply reply,
				  const char *location)
{
	size_t size;
	void *data = (void *)g_bytes_get_data(reply.body, &size);
	struct MHD_Response *response = mhd.create_response_from_buffer_with_free_callback_cls(
		size, data, (MHD_ContentReaderFreeCallback)g_bytes_unref, reply.body);
	if (!response)
		return MHD_NO;
	mhd.add_response_header(response, "Content-Type", reply.type);
	if (location)
		mhd.add_response_header(response, "Location", location);
	for (size_t i = 0; i < G_N_ELEMENTS(safety_headers); i++)
		mhd.add_response_header(response, safety_headers[i][0], safety_headers[i][1]);
	enum MHD_Result result = mhd.queue_response(connection, reply.status, response);
	mhd.destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status,
			      const char *message)
{
	return send_reply(connection, http_refuse(status, message), NULL);
}

/*
 * Another site can point its own name at 127.0.0.1, or send from its own origin. Any port will do,
 * since a tunnel may end at another.
 */
static const char *why_foreign(struct MHD_Connection *connection)
{
	const char *host = mhd.lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
	const char *origin = mhd.lookup_connection_value(connection, MHD_HEADER_KIND, "Origin");
	if (!host || !g_regex_match_simple("^(127\\.0\\.0\\.1|localhost|\\[::1])(:[0-9]+)?\\z",
					   host, G_REGEX_RAW | G_REGEX_CASELESS, 0))
		return "the viewer answers only as 127.0.0.1 or localhost";
	g_autofree char *own = g_strconcat("http://", host, NULL);
	return origin && !g_str_equal(origin, own) ? "the viewer answers only its own page" : NULL;
}

static enum MHD_Result lead_to_page(const struct http_server *server,
				    struct MHD_Connection *connection)
{
	g_autofree char *page = g_strconcat("/", server->token, "/", NULL);
	return send_reply(
		connection,
		(struct http_reply){ MHD_HTTP_SEE_OTHER, "text/plain", g_bytes_new("", 0) }, page);
}

static enum MHD_Result answer(struct http_server *server, struct MHD_Connection *connection,
			      const char *method, struct exchange *exchange)
{
	const char *reason = why_foreign(connection);
	if (reason)
		return refuse(connection, MHD_HTTP_FORBIDDEN, reason);
	if (server->has_ticket && starts_with_secret(exchange->target, server->ticket)) {
		server->has_ticket = false;
		return lead_to_page(server, connection);
	}
	if (!starts_with_secret(exchange->target, server->token))
		return refuse(connection, MHD_HTTP_FORBIDDEN,
			      "use the whole address that tally view printed");
	char *rest = exchange->target + 1 + SECRET_LENGTH;
	if (*rest != '/')
		return lead_to_page(server, connection);
	bool is_post = g_str_equal(method, MHD_HTTP_METHOD_POST);
	if (!is_post && !g_str_equal(method, MHD_HTTP_METHOD_GET) &&
	    !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
		return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET or POST");
	if (exchange->body->len > HTTP_MAX_BODY_SIZE)
		return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE,
			      "the request is over the limit of 64 KiB");

	struct http_request request = { .path = strsep(&rest, "?") + 1,
					.body = is_post ? exchange->body->str : NULL };
	request.query = rest ?: "";
	return send_reply(connection, server->handler(server->context, &request), NULL);
}

/* Is called for the headers, for each part of the body, and once more at its end. */
static enum MHD_Result receive(void *server, struct MHD_Connection *connection, const char *url,
			       const char *method, const char *version, const char *data,
			       size_t *size, void **state)
{
	struct exchange *exchange = *state;
	if (exchange->has_begun && !*size)
		return answer(server, connection, method, exchange);
	exchange->has_begun = true;
	if (*size && exchange->body->len <= HTTP_MAX_BODY_SIZE)
		g_string_append_len(exchange->body, data, (ssize_t)*size);
	*size = 0;
	return MHD_YES;
}

/* The only callback that gets the target before it is decoded. */
static void *begin_exchange(void *unused, const char *target, struct MHD_Connection *connection)
{
	struct exchange *exchange = g_new(struct exchange, 1);
	*exchange = (struct exchange){ g_strdup(target ?: ""), g_string_new(NULL), false };
	return exchange;
}

static void end_exchange(void *unused, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode reason)
{
	g_autofree struct exchange *exchange = g_steal_pointer(state);
	if (!exchange)
		return;
	g_free(exchange->target);
	g_string_free(exchange->body, true);
}

static int listen_on_loopback(unsigned *port, GError **error)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(*port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, (struct sockaddr *)&address, size) && !listen(fd, SOMAXCONN) &&
	    !getsockname(fd, (struct sockaddr *)&address, &size)) {
		*port = ntohs(address.sin_port);
		return fd;
	}
	error_set(error, errno, "cannot listen on 127.0.0.1:%u: %s%s", *port, g_strerror(errno),
		  *port ? "; choose another --port, or leave it out" : "");
	if (fd >= 0)
		close(fd);
	return -1;
}

struct http_server *http_server_new(unsigned port, http_handler *handler, void *context,
				    GError **error)
{
	static const struct library_function functions[] = {
		FUNCTION(start_daemon),
		FUNCTION(stop_daemon),
		FUNCTION(run_wait),
		FUNCTION(lookup_connection_value),
		FUNCTION(create_response_from_buffer_with_free_callback_cls),
		FUNCTION(add_response_header),
		FUNCTION(queue_response),
		FUNCTION(destroy_response),
		{ 0 },
	};
	g_autofree struct http_server *server = g_new(struct http_server, 1);
	*server = (struct http_server){ .port = port, .handler = handler, .context = context };
	if (!library_load(LIBRARY, functions, error) || !make_secret(server->token, error) ||
	    !make_secret(server->ticket, error))
		return NULL;
	int fd = listen_on_loopback(&server->port, error);
	if (fd < 0)
		return NULL;
	server->daemon = mhd.start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, receive, server, MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_URI_LOG_CALLBACK, begin_exchange, NULL, MHD_OPTION_NOTIFY_COMPLETED,
		end_exchange, NULL, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
		(size_t)CONNECTION_MEMORY, MHD_OPTION_END);
	if (server->daemon)
		return g_steal_pointer(&server);
	error_set(error, errno, "cannot start the web server: %s", g_strerror(errno));
	return NULL;
}

void http_server_free(struct http_server *server)
{
	mhd.stop_daemon(server->daemon);
	g_free(server);
}

char *http_server_url(const struct http_server *server)
{
	return g_strdup_printf("http://127.0.0.1:%u/%s/", server->port, server->token);
}

char *http_server_ticket_url(struct http_server *server)
{
	server->has_ticket = true;
	return g_strdup_printf("http://127.0.0.1:%u/%s", server->port, server->ticket);
}

void http_server_run(struct http_server *server)
{
	mhd.run_wait(server->daemon, WAIT_MS);
}
