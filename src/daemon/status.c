#include "daemon/status.h"

#include <stdlib.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "text/json.h"

struct daemon_totals status_totals(const struct daemon *daemon)
{
	struct daemon_totals totals = daemon->ended;
	if (!daemon->session)
		return totals;
	const struct recording *recording = daemon->session->recording;
	totals.samples += recording->sample_count;
	totals.lost += profile_run(recording->profile, recording->run)->lost_samples;
	totals.time += clock_now() - recording->start;
	return totals;
}

static const char *open_setting(const struct daemon *daemon, const char *name)
{
	const struct recording *recording = daemon->session ? daemon->session->recording : NULL;
	return recording ? profile_find_setting(recording->profile, recording->run, name) : NULL;
}

static bool is_rate_idle(const struct sampler_options *sampler)
{
	for (size_t i = 0; i < sampler->events->len; i++) {
		if (!event_specs_at(sampler->events, i)->period)
			return false;
	}
	return sampler->paces_software_events;
}

char *status_summarize(const struct daemon *daemon)
{
	const char *rate = open_setting(daemon, "frequency");
	if (!daemon->session)
		return g_strdup("stopped");
	return g_strdup_printf("recording %s%s%s%s on %s%s", open_setting(daemon, "event"),
			       rate ? " (CPU time at " : "", rate ?: "", rate ? " Hz)" : "",
			       open_setting(daemon, "scope"),
			       is_rate_idle(&daemon->session->plan.sampler)
				       ? "; the rate does not apply to an event with a period"
				       : "");
}

static json_t *list_open_events(const struct daemon *daemon)
{
	json_t *list = json_array();
	const GArray *specs = daemon->session ? daemon->session->plan.sampler.events : NULL;
	for (size_t i = 0; specs && i < specs->len; i++) {
		const struct event_spec *spec = event_specs_at(specs, i);
		json_array_append_new(list, json_pack("{sosIsbsb}", "name", json_text(spec->name),
						      "period", (json_int_t)spec->period, "kernel",
						      spec->in_kernel, "user", spec->in_user));
	}
	return list;
}

static json_t *list_settings(const struct settings *settings)
{
	json_t *object = json_object();
	for (size_t key = 0; key < KEY_COUNT; key++) {
		const char *first = settings_get(settings, key);
		if (!first)
			continue;
		json_t *value = settings_keys[key].is_list ? json_pack("[o]", json_text(first))
							   : json_text(first);
		char **given = settings->values[key];
		for (size_t i = 1; given && *given && given[i]; i++)
			json_array_append_new(value, json_text(given[i]));
		json_object_set_new(object, settings_keys[key].name, value);
	}
	return object;
}

static int64_t resident_size(void)
{
	g_autofree char *text = proc_files_read(getpid(), "statm", NULL);
	const char *second = text ? strchr(text, ' ') : NULL;
	return second ? strtol(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static void set_real(json_t *object, const char *key, double numerator, int64_t denominator)
{
	json_object_set_new(object, key,
			    json_real(denominator ? numerator / (double)denominator : 0));
}

char *status_as_json(const struct daemon *daemon)
{
	struct daemon_totals totals = status_totals(daemon);
	struct store_usage usage = store_measure(&daemon->store);
	int64_t age = clock_now() - daemon->started_at;
	int64_t cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID) - daemon->cpu_time_at_start;
	g_autofree char *summary = status_summarize(daemon);
	g_autoptr(json_t) status = json_object();
	json_set_text(status, "state",
		      daemon->session	      ? "recording"
		      : daemon->should_record ? "failing"
					      : "stopped");
	json_set_text(status, "summary", summary);
	if (daemon->trouble)
		json_set_text(status, "trouble", daemon->trouble);
	json_set_integer(status, "pid", getpid());
	json_set_text(status, "folder", daemon->store.path);
	json_object_set_new(status, "events", list_open_events(daemon));
	json_set_text(status, "capture", open_setting(daemon, "capture") ?: "");
	set_real(status, "running_seconds", (double)age, NS_PER_SECOND);
	set_real(status, "recording_seconds", (double)totals.time, NS_PER_SECOND);
	json_set_integer(status, "samples", (int64_t)totals.samples);
	set_real(status, "samples_per_second", (double)totals.samples * (double)NS_PER_SECOND,
		 totals.time);
	json_set_integer(status, "lost", totals.lost);
	set_real(status, "cpu_seconds", (double)cpu_time, NS_PER_SECOND);
	set_real(status, "cpu_share", (double)cpu_time, age * sysconf(_SC_NPROCESSORS_ONLN));
	json_set_integer(status, "memory_bytes", resident_size());
	json_set_integer(status, "files", (int64_t)usage.file_count);
	json_set_integer(status, "file_bytes", usage.size);
	json_t *push = forwarder_status(daemon->forwarder);
	if (push)
		json_object_set_new(status, "push", push);
	json_object_set_new(status, "settings", list_settings(&daemon->settings));
	return json_dumps(status, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
}
