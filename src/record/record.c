#include "record/record.h"

#include "record/capture_timer.h"

/* Wall time is made of CPU time and waits. */
bool record_complete_events(const struct sampler_options *options, GError **error)
{
	GArray *events = options->events;
	bool has_clock = false;
	for (size_t i = 0; i < events->len; i++)
		has_clock |= event_is_software(event_specs_at(events, i), PERF_COUNT_SW_CPU_CLOCK);
	return has_clock || (events->len && !options->with_waits) ||
	       event_specs_parse(events, "cpu-clock", error);
}

static bool is_plain(const struct sampler_options *options)
{
	const struct event_spec *first = event_specs_at(options->events, 0);
	return !options->targets.is_machine && options->events->len == 1 &&
	       event_is_software(first, PERF_COUNT_SW_CPU_CLOCK) && !first->period &&
	       first->in_user;
}

struct engine *record_new(struct recording *recording, const struct sampler_options *options,
			  const char *program, char **caveat, GError **error)
{
	g_autoptr(GError) refusal = NULL;
	bool falls_back = options->capture == CAPTURE_AUTO && is_plain(options) &&
			  !sampler_is_allowed(&refusal);
	if (options->capture != CAPTURE_TIMER && !falls_back)
		return sampler_new(recording, options, caveat, error);
	if (!is_plain(options)) {
		error_set(
			error, 0,
			"the timer capture samples only CPU time and waits; leave out -e and the machine's filters");
		return NULL;
	}
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	g_array_append_vals(pids, options->targets.pids, options->targets.pid_count);
	struct timer_options timer = { .targets = { .program = program,
						    .child = options->targets.waiting_child,
						    .pids = pids,
						    .with_descendants =
							    options->targets.with_descendants },
				       .with_waits = options->with_waits,
				       .is_live_view = options->is_live_view,
				       .frequency = options->frequency };
	g_autoptr(GError) failure = NULL;
	struct engine *engine = capture_timer_new(recording, &timer, &failure);
	if (!engine)
		error_set(error, failure->code, "%s%s%s", failure->message, refusal ? "; and " : "",
			  refusal ? refusal->message : "");
	else if (refusal)
		*caveat = g_strdup_printf(
			"using the timer capture (no kernel frames, %sat most the kernel's tick rate), because %s",
			options->with_waits ? "no causes of waits, " : "", refusal->message);
	return engine;
}
