/* tally top: the hottest functions of the last seconds, live. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/options/targets.h"
#include "cli/top_screen.h"
#include "os/clock.h"
#include "os/own_process.h"
#include "query/interpreters.h"
#include "record/record.h"
#include "recording/cpu_samples.h"

#define DEFAULT_FREQUENCY "499"
#define DRAIN_INTERVAL_MS 20
#define FIRST_DELAY (300 * NS_PER_MS)
#define WINDOW_STEPS 5

static const char summary[] =
	"Shows the hottest functions of the last five seconds: of the whole machine, a part of it, or\n"
	"running processes. Enter shows a function's callers, and q quits. Nothing is written.";

static const char examples[] = "Examples:\n"
			       "  tally top\n"
			       "  tally top -p 1234\n"
			       "  tally top -e page-faults --cgroup system.slice\n";

struct missed {
	int64_t samples;
	int64_t kernel_time; /* in nanoseconds */
};

/* The samples of a stretch of time. */
struct step {
	GPtrArray *blocks;
	int64_t start;
	struct missed missed;
};

struct top {
	struct sampler_options options;
	const char *description;
	struct recording *recording;
	struct engine *engine;
	struct step steps[WINDOW_STEPS]; /* the oldest first */
	int64_t window_end;
	struct missed missed; /* up to the window's end */
	struct top_screen *screen;
	gboolean keeps_interpreters;
};

static void end_recording(struct top *top)
{
	g_clear_pointer(&top->engine, engine_free);
	g_clear_pointer(&top->recording, recording_free);
	for (size_t i = 0; i < WINDOW_STEPS; i++)
		g_clear_pointer(&top->steps[i].blocks, g_ptr_array_unref);
}

static void top_deinit(struct top *top)
{
	g_clear_pointer(&top->screen, top_screen_free);
	end_recording(top);
}

static bool begin_recording(struct top *top, char **caveat, GError **error)
{
	end_recording(top);
	top->recording = recording_new("record", top->description, "/dev/null", NULL, error);
	top->engine = top->recording
			      ? record_new(top->recording, &top->options, NULL, caveat, error)
			      : NULL;
	top->window_end = clock_now();
	top->missed = (struct missed){ 0 };
	return top->engine;
}

/* What has been missed since the last call. */
static struct missed take_missed(struct top *top)
{
	struct missed before = top->missed;
	top->missed.samples = profile_first_run(top->recording->profile)->lost_samples;
	if (top->engine->kernel_time)
		top->missed.kernel_time = top->engine->kernel_time(top->engine);
	return (struct missed){ .samples = top->missed.samples - before.samples,
				.kernel_time = top->missed.kernel_time - before.kernel_time };
}

/* Between two calls of show(), the profile holds no samples. */
static void advance_window(struct top *top)
{
	recording_gather(top->recording);
	g_ptr_array_set_size(top->recording->warnings, 0);
	GPtrArray **blocks = &top->recording->profile->sample_blocks;
	g_clear_pointer(&top->steps[0].blocks, g_ptr_array_unref);
	memmove(top->steps, top->steps + 1, sizeof(top->steps) - sizeof(*top->steps));
	top->steps[WINDOW_STEPS - 1] = (struct step){ .blocks = *blocks,
						      .start = top->window_end,
						      .missed = take_missed(top) };
	*blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	top->window_end = clock_now();
}

static void add_kernel_gap(struct top *top, int64_t kernel_time)
{
	struct profile *profile = top->recording->profile;
	if (kernel_time <= 0)
		return;
	int64_t total = samples_total(profile, top->recording->cpu_metric) + kernel_time;
	if (cpu_samples_gap_is_notable(kernel_time, total, NS_PER_SECOND / top->options.frequency,
				       0))
		profile_add_gap(profile, (struct gap){ .kind = GAP_UNSAMPLED,
						       .run = top->recording->run,
						       .subject = "cpu",
						       .reason = CPU_SAMPLES_NO_KERNEL,
						       .size = kernel_time });
}

/* For the time of the query, the profile has the window's samples and gaps. */
static void show(struct top *top)
{
	struct profile *profile = top->recording->profile;
	int64_t start = top->window_end;
	struct missed missed = { 0 };
	profile_name_remaining(profile);
	for (const struct step *step = top->steps; step < top->steps + WINDOW_STEPS; step++) {
		if (!step->blocks)
			continue;
		for (size_t i = 0; i < step->blocks->len; i++)
			g_ptr_array_add(profile->sample_blocks,
					g_bytes_ref(step->blocks->pdata[i]));
		start = MIN(start, step->start);
		missed.samples += step->missed.samples;
		missed.kernel_time += step->missed.kernel_time;
	}
	struct run *run = table_row(&profile->tables[PROFILE_RUNS], top->recording->run);
	int64_t all_lost = run->lost_samples;
	uint32_t gap_count = profile_count(profile, PROFILE_GAPS);
	run->lost_samples = missed.samples;
	add_kernel_gap(top, missed.kernel_time);
	if (!top->keeps_interpreters)
		interpreters_fold_samples(profile);

	AUTO(query) query = query_new(profile, NULL, NULL, NULL);
	top_screen_show(top->screen, query, top->window_end - start);

	run->lost_samples = all_lost;
	profile->tables[PROFILE_GAPS].count = gap_count;
	g_ptr_array_set_size(profile->sample_blocks, 0);
}

/* While the view is paused, the window stays, and what comes in is dropped. */
static void drop_samples(struct top *top)
{
	recording_gather(top->recording);
	g_ptr_array_set_size(top->recording->profile->sample_blocks, 0);
	take_missed(top);
}

static bool run(struct top *top, int signals, GError **error)
{
	for (int64_t due = clock_now() + FIRST_DELAY; top->engine->has_targets(top->engine);) {
		struct pollfd watched[] = { { signals, .events = POLLIN },
					    { STDIN_FILENO, .events = POLLIN },
					    { top->engine->fd, .events = POLLIN } };
		poll(watched, G_N_ELEMENTS(watched), DRAIN_INTERVAL_MS);
		top->engine->drain(top->engine);
		enum top_wish wish = top_screen_take_keys(top->screen);
		if (wish == TOP_QUIT || watched[0].revents || watched[1].revents & POLLHUP)
			return true;
		if (wish == TOP_OTHER_VIEW)
			show(top);
		if (clock_now() < due)
			continue;
		due = clock_now() + NS_PER_SECOND;
		if (top_screen_is_paused(top->screen)) {
			drop_samples(top);
			continue;
		}
		advance_window(top);
		show(top);
		g_autofree char *caveat = NULL;
		if (recording_is_large(top->recording) && !begin_recording(top, &caveat, error))
			return false;
	}
	g_clear_pointer(&top->screen, top_screen_free);
	cli_say("%s has ended", top->description);
	return true;
}

static bool understand(struct target_options *targets, char **operands, const char *frequency,
		       struct top *top, GError **error)
{
	if (*operands)
		return error_set(error, 0,
				 "tally top runs no command; give -p PID, or use tally record");
	targets->all |= !targets->pid_lists && !targets->process_group;
	targets->prefers_members = geteuid();
	if (!cli_parse_number("-F", frequency ?: DEFAULT_FREQUENCY, SAMPLER_MAX_FREQUENCY,
			      &top->options.frequency, error) ||
	    !target_options_understand(targets, "top", operands, error) ||
	    (!targets->events->len && !event_specs_parse(targets->events, "cpu-clock", error)))
		return false;
	top->options.is_live_view = true;
	top->options.events = targets->events;
	top->options.targets = target_options_resolve(targets, 0);
	top->description = targets->description;
	return (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) ||
	       error_set(
		       error, 0,
		       "tally top needs a terminal; in a script, use tally record --duration and tally report");
}

int cli_top(int argc, char **argv)
{
	SCOPED(target_options) targets = { 0 };
	SCOPED(top) top = { 0 };
	g_autofree char *frequency = NULL;
	const GOptionEntry entries[] = {
		{ "frequency", 'F', 0, G_OPTION_ARG_FILENAME, &frequency,
		  "Take HZ samples in each second of CPU time (" DEFAULT_FREQUENCY ")", "HZ" },
		{ "native", 0, 0, G_OPTION_ARG_NONE, &top.keeps_interpreters,
		  "Also show the frames of Python's interpreter", NULL },
		G_OPTION_ENTRY_NULL
	};
	g_autoptr(GOptionContext) parser =
		cli_options_new("[-p PID | --pgrp ID | --cgroup DIR]", summary, examples, entries);
	target_options_add(&targets, parser);
	g_autoptr(GError) error = NULL;
	g_autofree char *caveat = NULL;
	int signals =
		own_process_take_signals((int[]){ SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0 }, &error);
	if (signals < 0 || !cli_options_parse(parser, &argc, &argv, &error) ||
	    !understand(&targets, argv, frequency, &top, &error) || !own_process_prepare(&error) ||
	    !begin_recording(&top, &caveat, &error))
		return cli_fail(error);
	if (caveat)
		cli_say("%s", caveat);
	own_process_favour_draining();
	top.screen = top_screen_new(&error);
	bool has_run = top.screen && run(&top, signals, &error);
	g_clear_pointer(&top.screen, top_screen_free);
	return has_run ? CLI_SUCCESS : cli_fail(error);
}
