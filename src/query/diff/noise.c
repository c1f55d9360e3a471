#include "query/diff/noise.h"

#include "query/interpreters.h"

#include <math.h>
#include <string.h>

/* In standard deviations. Chance passes it about once in 370 comparisons. */
#define NOISE_WIDTH 3
/* Contention slows some code more than other code, so shares may move by this much in all. */
#define SHARE_DRIFT 0.1

bool noise_has_jitter(const struct query *query)
{
	const struct metric *metric = profile_metric(query->profile, query->metric);
	bool counts_time =
		g_str_equal(metric->name, "samples") && profile_find_metric(query->profile, "cpu");
	return metric->sampled &&
	       (g_str_equal(metric->unit, "ns") || counts_time || strstr(metric->name, "cycles"));
}

static const char *arguments_of(const char *command)
{
	return command + strcspn(command, " ");
}

static bool same_commands(const struct profile *old, const struct profile *new)
{
	if (profile_count(old, PROFILE_RUNS) != profile_count(new, PROFILE_RUNS))
		return false;
	table_for_each(id, &old->tables[PROFILE_RUNS]) {
		const char *command = profile_run(old, id)->command;
		if (!*command || !g_str_equal(arguments_of(command),
					      arguments_of(profile_run(new, id)->command)))
			return false;
	}
	return true;
}

/* An image on just one side proves nothing: it may only have missed being sampled. */
static bool same_builds(const struct profile *old, const struct profile *new)
{
	g_autoptr(GHashTable) old_images = g_hash_table_new(g_str_hash, g_str_equal);
	table_for_each(id, &old->tables[PROFILE_IMAGES]) {
		const struct image *image = profile_image(old, id);
		g_hash_table_insert(old_images, (char *)image->name, (void *)image);
	}
	bool any = false;
	table_for_each(id, &new->tables[PROFILE_IMAGES]) {
		const struct image *image = profile_image(new, id);
		const struct image *before = g_hash_table_lookup(old_images, image->name);
		if (!before || image->kind != IMAGE_USER)
			continue;
		if (!g_str_equal(image->build_id, before->build_id) ||
		    (!*image->build_id && image->modified_ns != before->modified_ns))
			return false;
		any |= *image->build_id || image->modified_ns;
	}
	return any;
}

/* The same interpreter may have run an edited script. */
bool noise_same_programs(const struct profile *old, const struct profile *new)
{
	return same_commands(old, new) && same_builds(old, new) && !interpreters_have_scripts(new);
}

/* Counts of samples are taken as Poisson: n of them vary by the square root of n. */
static double sampling_noise(const struct diff *diff, const struct change *change)
{
	return NOISE_WIDTH * sqrt(fabs((double)change->old) * diff->old.summary.period +
				  fabs((double)change->new) * diff->new.summary.period);
}

bool noise_same_shares(const struct diff *diff)
{
	double ratio = share_of(diff->whole.new, diff->whole.old);
	double drift = 0;
	for (size_t i = 0; i < diff->rows->len; i++) {
		const struct change *self = &g_array_index(diff->rows, struct diff_row, i).self;
		double departure = fabs((double)self->new - ratio *(double)self->old);
		drift += MAX(departure - sampling_noise(diff, self), 0);
	}
	return drift <= SHARE_DRIFT * fabs((double)diff->whole.new);
}

static double machine_noise(const struct diff *diff, const struct change *change)
{
	return diff->jitter * MIN(fabs((double)change->old), fabs((double)change->new));
}

void noise_add(struct diff *diff)
{
	/* Among hundreds of rows some meet both kinds of noise at their worst, so there they add.
	 */
	for (size_t i = 0; i < diff->rows->len; i++) {
		struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
		row->self.noise =
			sampling_noise(diff, &row->self) + machine_noise(diff, &row->self);
		row->total.noise =
			sampling_noise(diff, &row->total) + machine_noise(diff, &row->total);
	}
	diff->whole.noise =
		hypot(sampling_noise(diff, &diff->whole), machine_noise(diff, &diff->whole));
}
