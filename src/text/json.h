/* JSON output, from text that may hold any bytes. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

json_t *json_text(const char *text);
json_t *json_text_list(const GPtrArray *texts);

void json_set_text(json_t *object, const char *key, const char *text);
void json_set_integer(json_t *object, const char *key, int64_t value);

/* Empty or 0 if there is no such member. */
const char *json_get_text(const json_t *object, const char *key);
int64_t json_get_integer(const json_t *object, const char *key);

/*
 * Prints `head` with one more member, "rows", which is made and printed a row a line, so that a
 * long one is never in memory. `head` must have a member.
 */
void json_print_rows(FILE *out, const json_t *head, size_t count,
		     json_t *(*make_row)(const void *data, size_t index), const void *data);
