#include "events/trial.h"

#include <errno.h>

#include "events/access.h"

#define FULLY "yes"
#define IN_USER_SPACE "in user space"

static const char *try_event(struct event_spec *spec)
{
	g_autoptr(GError) error = NULL;
	if (event_negotiate(spec, EVENT_FOR_SAMPLING, NULL))
		return spec->in_kernel || spec->has_chosen_level ? FULLY : IN_USER_SPACE;
	if (event_negotiate(spec, EVENT_FOR_COUNTING, &error) ||
	    (error->code == EACCES && event_is_in_kernel_only(spec) &&
	     spec->encoding.kind == EVENT_KIND_SOFTWARE))
		return "in tally stat";
	if (error->code == ENODEV)
		return "no counters";
	return error->code == EACCES || error->code == EPERM ? "needs root" : "no";
}

/* Closing a tracepoint takes the kernel many milliseconds, so one answers for all. */
const char *trial_of_entry(const struct catalog_entry *entry)
{
	static const char *tracepoints;
	if (entry->kind == EVENT_KIND_TRACEPOINT && tracepoints)
		return tracepoints;
	g_autoptr(GArray) specs = event_specs_new();
	const GArray *masks = entry->unit_masks;
	g_autofree char *with_mask =
		masks && masks->len
			? g_strconcat(entry->name, ":",
				      g_array_index(masks, struct unit_mask, 0).name, NULL)
			: NULL;
	const char *answer = event_specs_parse(specs, with_mask ?: entry->name, NULL)
				     ? try_event(event_specs_at(specs, 0))
				     : "no";
	return entry->kind == EVENT_KIND_TRACEPOINT ? tracepoints = answer : answer;
}

bool trial_can_sample(const struct catalog_entry *entry)
{
	const char *answer = trial_of_entry(entry);
	return g_str_equal(answer, FULLY) || g_str_equal(answer, IN_USER_SPACE);
}
