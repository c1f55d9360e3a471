#include "record/sampled_event.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "events/access.h"
#include "events/pmu.h"
#include "os/clock.h"
#include "os/proc_files.h"
#include "record/waits.h"
#include "recording/census.h"
#include "recording/cpu_samples.h"

/* After reading a counter we wait this many times as long as that took. */
#define SCALING_PAUSE 100
#define MIN_SAMPLES_PER_SCALE 4
/* Its descriptors are not read at one moment, so an event may seem to have missed a little. */
#define LEAST_SCALE 1.005
#define NOTABLE_SCALE 1.02
/* The perf capture copies 64 KiB for each sample, and could not keep up with every fault. */
#define FAULTS_PER_PERF_SAMPLE 47

static uint64_t usual_period(const struct event_spec *spec, const struct sampler_options *options,
			     bool has_bpf)
{
	if (event_is_clock(spec))
		return NS_PER_SECOND / options->frequency;
	if (options->paces_software_events && !has_bpf)
		return 0;
	bool is_frequent = event_is_software(spec, PERF_COUNT_SW_PAGE_FAULTS) ||
			   event_is_software(spec, PERF_COUNT_SW_PAGE_FAULTS_MIN);
	return is_frequent && !has_bpf ? FAULTS_PER_PERF_SAMPLE : !event_needs_counter(spec);
}

bool sampled_event_init(struct sampled_event *event, struct event_spec *spec,
			const struct sampler_options *options, bool has_bpf, GError **error)
{
	bool is_usable =
		event_negotiate(spec, EVENT_FOR_SAMPLING, error) && event_check_period(spec, error);
	*event = (struct sampled_event){ .spec = spec,
					 .period = spec->period
							   ?: usual_period(spec, options, has_bpf),
					 .scale = 1,
					 .stolen_before = proc_files_stolen_time() };
	if (options->paces_software_events && !spec->period && event->period &&
	    !event_is_clock(spec))
		event->paced_frequency = options->frequency;
	perf_events_init(&event->events, spec);
	struct perf_event_attr *attributes = &event->events.attributes;
	attributes->sample_period = event->period ?: (uint64_t)options->frequency;
	attributes->freq = !event->period;
	/* With a fixed period, asking for it makes software events ignore it. */
	attributes->sample_type |= event->period ? 0 : PERF_SAMPLE_PERIOD;
	return is_usable;
}

static void describe_event(GString *text, const struct sampled_event *event)
{
	g_autofree char *name = event_spec_describe(event->spec);
	g_string_append_printf(text, "%s%s", text->len ? ", " : "",
			       sampled_event_is_cpu(event) ? event->spec->name : name);
	if (event->spec->precision)
		g_string_append_printf(text, " (precision %u)", event->spec->precision);
	if (event->paced_frequency)
		g_string_append_printf(text, " at %d Hz", event->paced_frequency);
	else if (!event->period)
		g_string_append_printf(text, " at %" PRIu64 " Hz",
				       (uint64_t)event->events.attributes.sample_freq);
	else if (!sampled_event_is_cpu(event))
		g_string_append_printf(text, "@%" PRIu64, event->period);
}

static void add_metric(struct sampled_event *event, struct recording *recording)
{
	if (!event->metric)
		event->metric = recording_add_metric(
			recording, (struct metric){ event->spec->name,
						    event_is_clock(event->spec) ? "ns" : "count",
						    .sampled = 1 });
}

void sampled_events_begin(struct sampled_event *events, size_t count, struct recording *recording,
			  const char *capture, bool with_waits)
{
	struct sampled_event *first = events;
	g_autoptr(GString) names = g_string_new(NULL);
	for (struct sampled_event *event = events; event < events + count; event++) {
		describe_event(names, event);
		if (sampled_event_is_cpu(event) && !sampled_event_is_cpu(first))
			first = event;
	}
	first->is_counted = true;
	if (sampled_event_is_cpu(first)) {
		cpu_samples_begin(recording, (int)(NS_PER_SECOND / first->period));
		first->metric = recording->cpu_metric;
	} else {
		add_metric(first, recording);
		recording_add_metric(recording,
				     (struct metric){ "samples", "samples", .sampled = 1 });
	}
	cpu_samples_set_capture(recording, capture, names->str, first->spec->in_kernel);
	if (with_waits)
		waits_add_metrics(recording, g_str_equal(capture, "bpf"));
	for (size_t i = 0; i < count; i++) {
		add_metric(&events[i], recording);
		g_autofree char *name = g_strconcat(
			"period of ", profile_metric(recording->profile, events[i].metric)->name,
			NULL);
		g_autofree char *period = g_strdup_printf("%" PRIu64, events[i].period);
		if (events[i].period && !events[i].paced_frequency &&
		    !(sampled_event_is_cpu(&events[i]) && !events[i].spec->period))
			recording_set(recording, name, period);
	}
}

/*
 * Other events come and go, so samples are scaled by the share of the time that this one had a
 * counter since the last reading. One reading serves all samples that were taken before it.
 */
static void update_scale(struct sampled_event *event, int64_t sample_time, double period)
{
	if (!event_needs_counter(event->spec) || sample_time < event->next_scaling)
		return;
	int64_t start = clock_now(), effort = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct perf_reading now = perf_events_read(&event->events), before = event->scaled_from;
	effort = clock_read(CLOCK_THREAD_CPUTIME_ID) - effort;
	event->next_scaling = start + effort * SCALING_PAUSE;
	/* The sums go down when a thread is detached. */
	if (now.count >= before.count && now.running >= before.running &&
	    now.enabled >= before.enabled) {
		if ((double)(now.count - before.count) < MIN_SAMPLES_PER_SCALE * period)
			return;
		double scale = perf_reading_scale(
			(struct perf_reading){ .enabled = now.enabled - before.enabled,
					       .running = now.running - before.running });
		event->scale = scale < LEAST_SCALE ? 1 : scale;
	}
	event->scaled_from = now;
}

void sampled_event_add(struct sampled_event *event, struct recording *recording,
		       const struct captured_sample *captured, const struct sample *sample,
		       bool is_cut)
{
	double period = (double)(event->period ?: captured->amount);
	event->amount_sampled += (uint64_t)period * captured->weight;
	event->variance +=
		period * period * captured->weight * (captured->weight - !captured->is_young);
	update_scale(event, captured->time, period);
	int64_t amount = llround(period * captured->weight * event->scale);
	if (event->metric == recording->cpu_metric) {
		cpu_samples_add(recording, sample, amount, is_cut);
		return;
	}
	int64_t values[RECORDING_MAX_METRICS] = { 0 };
	values[event->metric - 1] = amount;
	if (event->is_counted)
		values[event->metric] = 1;
	recording_add_sample(recording, sample, values);
	recording->sample_count++;
	recording->cut_count += is_cut;
}

void sampled_event_note_throttling(const struct sampled_event *event, struct recording *recording)
{
	const char *reason =
		event->spec->period
			? "the kernel throttled sampling; give a longer period after the @"
			: "the kernel throttled sampling; record with a lower -F";
	recording_gap_once(
		recording,
		(struct gap){ .kind = GAP_UNSAMPLED,
			      .subject = profile_metric(recording->profile, event->metric)->name,
			      .reason = reason });
}

static int64_t unsampled_part(const struct sampled_event *event, const struct recording *recording,
			      int64_t total)
{
	int64_t lost = profile_run(recording->profile, recording->run)->lost_samples;
	return total - (int64_t)event->amount_sampled - event->time_of_agents -
	       lost * (int64_t)event->period;
}

int64_t sampled_event_kernel_time(const struct sampled_event *event,
				  const struct recording *recording)
{
	if (!sampled_event_is_cpu(event) || event->spec->in_kernel ||
	    event->spec->has_chosen_level || event->events.is_on_machine)
		return 0;
	return unsampled_part(event, recording, (int64_t)perf_events_read(&event->events).count);
}

/*
 * While the host of a virtual machine withholds a CPU, a clock counts on, but fires only once
 * afterwards. That is no CPU time. We know only the whole machine's stolen time, so it excuses
 * nothing that the threads may have lost by ending: a period of their clock on each CPU.
 */
static int64_t stolen_part(const struct sampled_event *event, const struct recording *recording,
			   int64_t gap)
{
	int64_t stolen = proc_files_stolen_time();
	if (!event_is_clock(event->spec) || !stolen)
		return 0;
	stolen += NS_PER_SECOND / sysconf(_SC_CLK_TCK) - event->stolen_before;
	int64_t clocks = (int64_t)profile_count(recording->profile, PROFILE_THREADS) *
			 MAX(event->events.rings->len, 1);
	return CLAMP(gap - clocks * (int64_t)event->period, 0, stolen);
}

static void account_for_gap(const struct sampled_event *event, struct recording *recording,
			    int64_t total)
{
	struct run *run = recording_change_run(recording);
	const char *metric = profile_metric(recording->profile, event->metric)->name;
	int64_t period = (int64_t)event->period;
	int64_t gap = unsampled_part(event, recording, total);
	bool samples_all = event->spec->in_kernel && event->spec->in_user;
	if (samples_all)
		gap -= stolen_part(event, recording, gap);
	bool is_notable = cpu_samples_gap_is_notable(gap, total, period, sqrt(event->variance));
	bool is_cpu = event->metric == recording->cpu_metric;
	/* A clock goes on counting at the levels that it does not sample. */
	if (event_is_clock(event->spec) && !samples_all) {
		if (!is_cpu || event->spec->has_chosen_level || gap <= 2 * period)
			return;
		run->unsampled_ns = gap;
		if (is_notable)
			cpu_samples_add_gap(recording, metric, gap, CPU_SAMPLES_NO_KERNEL);
	} else if (is_notable) {
		cpu_samples_add_gap(
			recording, metric, gap,
			is_cpu ? "threads ended between two, or the machine was too busy to take them; a higher -F helps with short threads"
			       : "threads ended between two, or the kernel throttled sampling");
	}
}

/* The kernel takes our events from a process that runs a set-id program, however short. */
static void account_for_escapes(const struct sampled_event *event, struct recording *recording,
				int64_t counted)
{
	int64_t total = census_cpu_time(recording->census);
	if (geteuid() &&
	    cpu_samples_gap_is_notable(total - counted, total, (int64_t)event->period, 0))
		cpu_samples_add_gap(
			recording, "cpu", total - counted,
			"it went to privileged or unreadable programs, or to starting and ending processes; record as root to see more");
}

void sampled_event_account(const struct sampled_event *event, struct recording *recording)
{
	const char *metric = profile_metric(recording->profile, event->metric)->name;
	struct perf_reading reading = perf_events_read(&event->events);
	/* On a machine the counter also has the idle time, and what the filters drop. */
	if (!event->events.is_on_machine)
		account_for_gap(event, recording, (int64_t)reading.count);
	if (recording->census && sampled_event_is_cpu(event))
		account_for_escapes(event, recording, (int64_t)reading.count);
	if (!event->spec->in_kernel && !event->spec->has_chosen_level &&
	    !sampled_event_is_cpu(event))
		recording_note(
			recording,
			"Only the %s in user space were sampled; record as root for the kernel's too.",
			event->spec->name);
	if (event->spec->precision && event_needs_counter(event->spec) && !pmu_knows_precision())
		recording_note(recording,
			       "This processor samples %s no more precisely than any other event.",
			       event->spec->name);
	struct gap missed = { .kind = GAP_UNSAMPLED, .subject = metric };
	if (event->events.misses_cpus)
		missed.reason = "only some kinds of core in this processor can count it";
	if (event_needs_counter(event->spec) && reading.enabled && !reading.running)
		missed.reason = "it never got a hardware counter; record fewer events at once";
	else if (event_needs_counter(event->spec) && perf_reading_scale(reading) > NOTABLE_SCALE)
		recording_note(
			recording,
			"%s had a hardware counter %.0f%% of the time, and is scaled up to all of it.",
			event->spec->name, 100 / perf_reading_scale(reading));
	if (missed.reason)
		recording_warn_of_gap(recording, missed);
}
