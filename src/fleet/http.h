/* POST requests to a store's servers, through libcurl. Errors have the codes of failure.h. */
#pragma once

#include "fleet/address.h"
#include "fleet/failure.h"

struct http;

/* `address` must outlive it. A request ends within a second of `*cancelled`, which may be NULL. */
struct http *http_new(const struct address *address, const int *cancelled, GError **error);
void http_free(struct http *http);
AUTO_DEFINE(http)

struct http_request {
	const char *target; /* what follows the server's name, escaped already */
	const void *body;
	size_t size;
	const char *header;    /* or NULL */
	const char *form_file; /* if not NULL, the body goes as a form's file of this name */
	size_t max_reply;      /* bytes */
	/* May replace what the status says of a refusal, and shorten its text. */
	enum failure (*explain)(long status, GString *text, enum failure usual);
};

/* Returns the body of a whole reply that tells of success, or NULL. */
GBytes *http_post(struct http *http, const struct http_request *request, GError **error);

/* Requests go to one of the address's servers. An index past the last starts over. */
size_t http_server(const struct http *http);
const char *http_server_name(const struct http *http);
void http_use_server(struct http *http, size_t index);

/* The microseconds that the last reply asked to be left alone, or 0. */
int64_t http_retry_after(const struct http *http);

GBytes *http_gzip(const void *data, size_t size);
