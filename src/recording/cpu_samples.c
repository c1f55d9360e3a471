#include "recording/cpu_samples.h"

#include "text/units.h"

/* What no sample stands for is a gap from this share on. */
#define NOTABLE_GAP_PERCENT 15
#define NOTABLE_GAP_PERIODS 20
#define NOTABLE_GAP_DEVIATIONS 3

static const struct engine_metric metrics[] = {
	{ .metric = { .name = "cpu", .unit = "ns", .sampled = 1 } },
	{ .metric = { .name = "samples", .unit = "samples", .sampled = 1 } },
};

void cpu_samples_list_metrics(GArray *list)
{
	g_array_append_vals(list, metrics, G_N_ELEMENTS(metrics));
}

void cpu_samples_begin(struct recording *recording, int frequency)
{
	recording->cpu_metric = recording_add_metric(recording, metrics[0].metric);
	recording_add_metric(recording, metrics[1].metric);
	g_autofree char *rate = g_strdup_printf("%d", frequency);
	recording_set(recording, "frequency", rate);
}

void cpu_samples_set_capture(struct recording *recording, const char *capture, const char *events,
			     bool with_kernel)
{
	recording_change_run(recording)->traits |= RUN_SAMPLES_EVENTS;
	recording_set(recording, "capture", capture);
	recording_set(recording, "event", events);
	recording_set(recording, "kernel", with_kernel ? "yes" : "no");
}

void cpu_samples_add(struct recording *recording, const struct sample *sample, int64_t time,
		     bool is_cut)
{
	int64_t values[RECORDING_MAX_METRICS] = { 0 };
	values[recording->cpu_metric - 1] = time;
	values[recording->cpu_metric] = 1;
	if (recording->wall_metric)
		values[recording->wall_metric - 1] = time;
	recording_add_sample(recording, sample, values);
	if (recording->on_cpu_sample)
		recording->on_cpu_sample(recording->cpu_sample_listener, sample);
	recording->sample_count++;
	recording->cpu_sample_count++;
	cost_add(&recording->sampled_time, time);
	recording->cut_count += is_cut;
}

bool cpu_samples_gap_is_notable(int64_t gap, int64_t total, int64_t period, double deviation)
{
	return gap > total / 100 * NOTABLE_GAP_PERCENT &&
	       (double)gap >
		       (double)period * NOTABLE_GAP_PERIODS + NOTABLE_GAP_DEVIATIONS * deviation;
}

void cpu_samples_add_gap(struct recording *recording, const char *metric, int64_t size,
			 const char *reason)
{
	recording_gap(recording, (struct gap){ .kind = GAP_UNSAMPLED,
					       .subject = metric,
					       .reason = reason,
					       .size = size });
}

char *cpu_samples_describe(const struct recording *recording)
{
	int64_t count = (int64_t)recording->sample_count;
	GString *text = g_string_new(NULL);
	g_string_printf(text, "%s sample%s", units_count(count).text, count == 1 ? "" : "s");
	if (recording->cut_count)
		g_string_append_printf(
			text, " · %s of stacks cut",
			units_share((double)recording->cut_count / (double)count).text);
	else if (count)
		g_string_append(text, " · all stacks complete");
	int64_t lost = profile_run(recording->profile, recording->run)->lost_samples;
	if (lost)
		g_string_append_printf(text, " · %s lost", units_count(lost).text);
	return g_string_free(text, false);
}
