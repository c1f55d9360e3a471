/* A web server for one user on this machine. It answers in the thread that runs it. */
#pragma once

#include "os/cleanup.h"
#include "os/error.h"

#define HTTP_MAX_BODY_SIZE (64 << 10)

struct http_request {
	const char *path;  /* below the secret folder: "" or "api/flame" */
	const char *query; /* as it was sent, without the "?" */
	const char *body;  /* of a POST; NULL for a GET */
};

struct http_reply {
	unsigned status;
	const char *type;
	GBytes *body; /* the server frees it */
};

typedef struct http_reply http_handler(void *context, const struct http_request *request);

struct http_server;

/* Listens on loopback. With port 0 it takes a free one. */
struct http_server *http_server_new(unsigned port, http_handler *handler, void *context,
				    GError **error);
void http_server_free(struct http_server *server);
AUTO_DEFINE(http_server)

/* Whoever knows this URL may use the server. */
char *http_server_url(const struct http_server *server);

/* One that leads there just once, for a command line, which other users can read. */
char *http_server_ticket_url(struct http_server *server);

/* Answers requests until a signal handler has run or a moment has passed. */
void http_server_run(struct http_server *server);

/* {"error": MESSAGE} */
struct http_reply http_refuse(unsigned status, const char *message);
