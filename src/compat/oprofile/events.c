#include "compat/oprofile/events.h"

#include <inttypes.h>
#include <string.h>

#include "events/generic.h"
#include "events/tracepoints.h"
#include "os/cleanup.h"

/* About a thousand samples a second. OProfile's 100,000 is for samples without stacks. */
#define DEFAULT_CYCLES "cycles@3000000"

static bool parse_number(const char *text, guint64 *number)
{
	bool is_hexadecimal = !g_ascii_strncasecmp(text, "0x", 2);
	return g_ascii_string_to_unsigned(text + (is_hexadecimal ? 2 : 0), is_hexadecimal ? 16 : 10,
					  0, INT64_MAX, number, NULL);
}

static const struct catalog_entry *find_exactly(const struct catalog *catalog, const char *name)
{
	for (size_t i = 0; i < catalog->entries->len; i++) {
		const struct catalog_entry *entry =
			&g_array_index(catalog->entries, struct catalog_entry, i);
		if (!g_ascii_strcasecmp(name, entry->name) || !g_strcmp0(name, entry->alias))
			return entry;
	}
	return NULL;
}

const struct catalog_entry *op_event_find(const struct catalog *catalog, const char *name)
{
	g_autofree char *first = g_strndup(name, strcspn(name, ":"));
	return find_exactly(catalog, generic_translate(name)) ?: find_exactly(catalog, first);
}

static bool append_mask(GString *event, const char *mask, GError **error)
{
	guint64 value = 0;
	if (*mask && !parse_number(mask, &value))
		g_string_append_printf(event, ":%s", mask);
	if (!value)
		return true;
	SCOPED(catalog) catalog;
	catalog_init(&catalog);
	const struct catalog_entry *entry = find_exactly(&catalog, event->str);
	const GArray *masks = entry ? entry->unit_masks : NULL;
	for (size_t i = 0; masks && i < masks->len; i++) {
		const struct unit_mask *known = &g_array_index(masks, struct unit_mask, i);
		if (known->value == value) {
			g_string_append_printf(event, ":%s", known->name);
			return true;
		}
	}
	return error_set(error, 0, "the event %s has no unit mask %s; ophelp lists them",
			 event->str, mask);
}

static bool append_levels(GString *event, char *const *fields, GError **error)
{
	bool levels[] = { true, true };
	for (size_t i = 0; fields[i]; i++) {
		if (i == G_N_ELEMENTS(levels) ||
		    (!g_str_equal(fields[i], "0") && !g_str_equal(fields[i], "1")))
			return error_set(
				error, 0,
				"cannot use the event %s: after its unit mask come KERNEL and USER, each 0 or 1",
				event->str);
		levels[i] = *fields[i] == '1';
	}
	if (levels[0] != levels[1])
		g_string_append_printf(event, "%s%c", g_str_has_suffix(event->str, "/") ? "" : ":",
				       levels[0] ? 'k' : 'u');
	return levels[0] || levels[1] ||
	       error_set(error, 0,
			 "cannot use the event %s: with KERNEL and USER both 0 it never occurs",
			 event->str);
}

static char *translate(const char *text, enum event_use use, GError **error)
{
	g_auto(GStrv) fields = g_strsplit(text, ":", -1);
	g_autoptr(GString) event = g_string_new(*fields);
	char **rest = fields + (*fields != NULL);
	guint64 count = 0;
	for (; *rest && !parse_number(*rest, &count); rest++)
		g_string_append_printf(event, ":%s", *rest);
	if (!*rest)
		return g_strdup(text);
	if (use == EVENT_FOR_SAMPLING && !count) {
		error_set(
			error, 0,
			"cannot use the event %s: COUNT is the number of events for each sample, from 1 up",
			text);
		return NULL;
	}
	bool had_mask = use == EVENT_FOR_COUNTING && rest > fields + 1 &&
			!tracepoints_find(event->str, &(struct event_encoding){ 0 });
	rest += use == EVENT_FOR_SAMPLING;
	if ((*rest && !had_mask && !append_mask(event, *rest++, error)) ||
	    !append_levels(event, rest, error))
		return NULL;
	return use == EVENT_FOR_SAMPLING
		       ? g_strdup_printf("%s@%" G_GUINT64_FORMAT, event->str, count)
		       : g_strdup(event->str);
}

static const char *default_event(enum event_use use)
{
	g_autoptr(GArray) specs = event_specs_new();
	if (!event_specs_parse(specs, "cycles", NULL) ||
	    !event_negotiate(event_specs_at(specs, 0), use, NULL))
		return "cpu-clock";
	return use == EVENT_FOR_SAMPLING ? DEFAULT_CYCLES : "cycles";
}

char *op_events_translate(const char *list, enum event_use use, GError **error)
{
	g_autoptr(GString) all = g_string_new(NULL);
	bool is_in_terms = false;
	for (const char *at = list;; at++) {
		is_in_terms ^= *at == '/';
		if (*at && (*at != ',' || is_in_terms))
			continue;
		g_autofree char *text = g_strndup(list, at - list);
		g_autofree char *event = g_str_equal(text, "default") ? g_strdup(default_event(use))
								      : translate(text, use, error);
		if (!event)
			return NULL;
		if (!*at)
			return g_strconcat(all->str, event, NULL);
		g_string_append_printf(all, "%s,", event);
		list = at + 1;
	}
}

char *op_events_parse(const GPtrArray *lists, enum event_use use, GArray *specs, GError **error)
{
	g_autoptr(GString) list = g_string_new(lists->len ? "" : "default");
	for (size_t i = 0; i < lists->len; i++)
		g_string_append_printf(list, "%s%s", i ? "," : "", (const char *)lists->pdata[i]);
	g_autofree char *events = op_events_translate(list->str, use, error);
	return events && event_specs_parse(specs, events, error) ? g_steal_pointer(&events) : NULL;
}

char *op_event_name(const char *name)
{
	g_autofree char *bare = g_strdup(name);
	for (char *last; (last = strrchr(bare, ':')) && !last[1 + strspn(last + 1, "ukpP")];)
		*last = '\0';
	return g_strdup(generic_translate_back(bare));
}

char *op_event_format(const char *name, uint64_t count, bool in_kernel, bool in_user)
{
	g_autofree char *shown = op_event_name(name);
	return g_strdup_printf("%s:%" PRIu64 ":0:%d:%d", shown, count, in_kernel, in_user);
}

struct op_description op_event_describe(const char *name)
{
	SCOPED(catalog) catalog;
	catalog_init(&catalog);
	g_autofree char *bare = op_event_name(name);
	const struct catalog_entry *entry = op_event_find(&catalog, bare);
	const char *level = g_str_has_suffix(name, ":u")   ? ", in user space only"
			    : g_str_has_suffix(name, ":k") ? ", in the kernel only"
							   : "";
	g_autofree char *text =
		g_strconcat(entry && *entry->description ? entry->description : bare, level, NULL);
	struct op_description description = { g_intern_string(text), .mask_text = "No unit mask" };
	const char *chosen = strchr(bare, ':');
	for (size_t i = 0; chosen && entry && entry->unit_masks && i < entry->unit_masks->len;
	     i++) {
		const struct unit_mask *mask =
			&g_array_index(entry->unit_masks, struct unit_mask, i);
		if (!g_ascii_strcasecmp(chosen + 1, mask->name))
			description = (struct op_description){ description.text,
							       g_intern_string(mask->description),
							       mask->value };
	}
	return description;
}
