#include "text/json.h"

#include "text/text.h"

json_t *json_text(const char *text)
{
	g_autofree char *valid = text_valid(text);
	return json_string_nocheck(valid);
}

json_t *json_text_list(const GPtrArray *texts)
{
	json_t *list = json_array();
	for (size_t i = 0; i < texts->len; i++)
		json_array_append_new(list, json_text(texts->pdata[i]));
	return list;
}

void json_set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, json_text(text));
}

void json_set_integer(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

int64_t json_get_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

void json_print_rows(FILE *out, const json_t *head, size_t count,
		     json_t *(*make_row)(const void *data, size_t index), const void *data)
{
	const size_t flags = JSON_REAL_PRECISION(10);
	fputc('{', out);
	json_dumpf(head, out, flags | JSON_EMBED);
	fputs(", \"rows\": [", out);
	for (size_t i = 0; i < count && !ferror(out); i++) {
		g_autoptr(json_t) row = make_row(data, i);
		fputs(i ? ",\n  " : "\n  ", out);
		json_dumpf(row, out, flags);
	}
	fputs("\n]}\n", out);
}
