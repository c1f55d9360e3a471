#include "events/spec.h"

#include <string.h>

#include "events/catalog.h"
#include "events/generic.h"
#include "events/model_events.h"
#include "events/pmu.h"
#include "events/tracepoints.h"

#define MODIFIERS "ukpP"
#define MAX_PRECISION 3
#define MAX_TEXT_SIZE 1024

static void clear_spec(void *spec)
{
	g_free(((struct event_spec *)spec)->name);
}

GArray *event_specs_new(void)
{
	GArray *specs = g_array_new(false, false, sizeof(struct event_spec));
	g_array_set_clear_func(specs, clear_spec);
	return specs;
}

static bool take_period(char *text, uint64_t *period, GError **error)
{
	char *sign = strrchr(text, '@');
	if (!sign)
		return true;
	*sign = '\0';
	return g_ascii_string_to_unsigned(sign + 1, 10, 1, INT64_MAX, period, NULL) ||
	       error_set(error, 0,
			 "cannot use %s@%s: after the @ comes the number of events for each sample",
			 text, sign + 1);
}

/* Cuts them off the end. After a unit's terms they follow the slash. */
static void take_modifiers(char *text, struct event_spec *spec)
{
	for (char *start; (start = strrchr(text, ':') ?: strrchr(text, '/'));) {
		const char *letters = start + 1;
		if (!*letters || letters[strspn(letters, MODIFIERS)])
			break;
		spec->in_user |= strchr(letters, 'u') != NULL;
		spec->in_kernel |= strchr(letters, 'k') != NULL;
		for (const char *letter = letters; *letter; letter++)
			spec->precision =
				*letter == 'P'
					? EVENT_MOST_PRECISE
					: spec->precision + (*letter == 'p' &&
							     spec->precision < MAX_PRECISION);
		start[*start == '/'] = '\0';
	}
	spec->has_chosen_level = spec->in_user || spec->in_kernel;
	if (!spec->has_chosen_level)
		spec->in_user = spec->in_kernel = true;
}

static bool find_raw(const char *name, struct event_encoding *encoding)
{
	*encoding = (struct event_encoding){ EVENT_KIND_MODEL, .type = PERF_TYPE_RAW };
	return *name == 'r' &&
	       g_ascii_string_to_unsigned(name + (g_str_has_prefix(name, "r0x") ? 3 : 1), 16, 0,
					  UINT64_MAX, encoding->config, NULL);
}

static bool encode(const char *name, struct event_encoding *encoding, GError **error)
{
	if (strchr(name, '/'))
		return pmu_encode(name, encoding, error);
	if (generic_find(name, encoding) || find_raw(name, encoding) ||
	    tracepoints_find(name, encoding) || pmu_find_alias(name, encoding))
		return true;
	g_autoptr(GError) cause = NULL;
	if (model_events_find(name, encoding, &cause))
		return true;
	if (cause)
		return error_set(error, 0, "cannot use the event %s: %s", name, cause->message);
	const char *obstacle = strchr(name, ':') ? tracepoints_obstacle() : NULL;
	if (obstacle)
		return error_set(error, 0, "there is no event %s, unless it is a tracepoint: %s",
				 name, obstacle);
	g_autofree char *nearest = catalog_suggest(name);
	return error_set(error, 0, "there is no event %s; %s%s%stally events lists them all", name,
			 *nearest ? "did you mean " : "", nearest, *nearest ? "? " : "");
}

static bool add_spec(GArray *specs, const char *text, size_t length, GError **error)
{
	g_autofree char *bare = g_strstrip(g_strndup(text, length));
	struct event_spec spec = { 0 };
	if (!take_period(bare, &spec.period, error))
		return false;
	g_autofree char *typed = g_strdup(bare);
	take_modifiers(bare, &spec);
	if (!*bare || length > MAX_TEXT_SIZE)
		return error_set(error, 0,
				 "an event's name has 1 to %d bytes; tally events lists them",
				 MAX_TEXT_SIZE);
	g_autofree char *name = g_strconcat(generic_translate(bare), typed + strlen(bare), NULL);
	if (!encode(generic_translate(bare), &spec.encoding, error))
		return false;
	for (size_t i = 0; i < specs->len; i++) {
		if (g_str_equal(event_specs_at(specs, i)->name, name))
			return error_set(error, 0, "the event %s is named twice", name);
	}
	if (specs->len == EVENT_MAX_COUNT)
		return error_set(error, 0, "cannot use more than %d events at once",
				 EVENT_MAX_COUNT);
	spec.name = g_steal_pointer(&name);
	g_array_append_val(specs, spec);
	return true;
}

bool event_specs_parse(GArray *specs, const char *text, GError **error)
{
	bool is_in_terms = false;
	for (const char *at = text;; at++) {
		is_in_terms ^= *at == '/';
		if (*at && (*at != ',' || is_in_terms))
			continue;
		if (!add_spec(specs, text, at - text, error))
			return false;
		if (!*at)
			return true;
		text = at + 1;
	}
}

void event_spec_apply(const struct event_spec *spec, struct perf_event_attr *attributes)
{
	attributes->type = spec->encoding.type;
	attributes->config = spec->encoding.config[0];
	attributes->config1 = spec->encoding.config[1];
	attributes->config2 = spec->encoding.config[2];
	attributes->exclude_user = !spec->in_user;
	attributes->exclude_kernel = !spec->in_kernel;
	/* Some units cannot exclude anything. */
	attributes->exclude_hv = !spec->in_user || !spec->in_kernel;
	attributes->precise_ip = MIN(spec->precision, MAX_PRECISION);
}

char *event_spec_describe(const struct event_spec *spec)
{
	const char *suffix = g_str_has_suffix(spec->name, "/") ? "u" : ":u";
	return g_strconcat(spec->name, spec->has_chosen_level || spec->in_kernel ? "" : suffix,
			   NULL);
}
