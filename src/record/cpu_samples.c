#include "record/cpu_samples.h"

#include "render/units.h"

void cpu_samples_begin(struct recording *recording, const char *capture, int frequency,
		       bool with_kernel)
{
	profile_add_metric(recording->profile, (struct metric){ "cpu", "ns", .sampled = 1 });
	profile_add_metric(recording->profile,
			   (struct metric){ "samples", "samples", .sampled = 1 });
	g_autofree char *rate = g_strdup_printf("%d", frequency);
	recording_set(recording, "capture", capture);
	recording_set(recording, "event", "cpu-clock");
	recording_set(recording, "frequency", rate);
	recording_set(recording, "kernel", with_kernel ? "yes" : "no");
}

void cpu_samples_add(struct recording *recording, const struct sample *sample, int64_t time,
		     bool is_cut)
{
	/* They are the last two metrics, also where the heap's come before them. */
	int64_t values[RECORDING_MAX_METRICS] = { 0 };
	size_t count = recording_metric_count(recording);
	values[count - 2] = time;
	values[count - 1] = 1;
	recording_add_sample(recording, sample, values);
	recording->sample_count++;
	recording->cut_count += is_cut;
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
