#include "record/capture_timer.h"

#include "link/timer_samples.h"
#include "recording/cpu_samples.h"
#include "recording/rss_log.h"

struct capture_timer {
	struct engine engine; /* comes first */
	struct agents *agents;
	struct rss_log *rss; /* may be NULL */
};

static struct agents *agents_of(struct engine *engine)
{
	return ((struct capture_timer *)engine)->agents;
}

static struct rss_log *rss_of(struct engine *engine)
{
	return ((struct capture_timer *)engine)->rss;
}

static void read_rss(void *engine)
{
	const GPtrArray *processes = agents_of(engine)->processes;
	for (size_t i = 0; i < processes->len; i++) {
		const struct agent_process *process = processes->pdata[i];
		if (rss_log_is_due(rss_of(engine), process->row))
			rss_log_read(rss_of(engine), process->pid, process->row,
				     agent_process_count_own_bytes(process));
	}
}

static void catch_up(struct engine *engine)
{
	struct agents *agents = agents_of(engine);
	for (size_t i = 0; i < agents->processes->len; i++)
		timer_samples_drain(agents->processes->pdata[i], &agents->settings);
}

static void drain(struct engine *engine)
{
	agents_serve(agents_of(engine));
	if (link_is_sweep_due(&agents_of(engine)->link)) {
		agents_name_python_threads(agents_of(engine));
		catch_up(engine);
	}
	if (rss_of(engine))
		rss_log_tick(rss_of(engine));
}

static void serve(void *context, struct agent_process *process, struct link_message *message)
{
	const struct link_request *request = &message->request;
	if (request->type == REQUEST_MARK || request->type == REQUEST_DUMP)
		catch_up(context);
}

static void finish(void *context, struct agent_process *process)
{
	timer_samples_finish(agents_of(context), process);
}

static bool has_targets(struct engine *engine)
{
	return agents_of(engine)->processes->len;
}

static void stop(struct engine *engine)
{
	struct agents *agents = agents_of(engine);
	if (rss_of(engine))
		rss_log_finish(rss_of(engine));
	agents_stop(agents);
	timer_samples_end(agents);
}

static char *describe(struct engine *engine)
{
	return cpu_samples_describe(agents_of(engine)->recording);
}

static void free_capture(struct engine *engine)
{
	g_clear_pointer(&((struct capture_timer *)engine)->rss, rss_log_free);
	agents_free(agents_of(engine));
	g_free(engine);
}

struct engine *capture_timer_new(struct recording *recording, const struct timer_options *options,
				 GError **error)
{
	g_autofree struct capture_timer *capture = g_new0(struct capture_timer, 1);
	struct agent_settings settings = { .timer_clock = options->clock };
	timer_samples_begin(recording, options->frequency, &settings);
	struct agents_listener listener = {
		.context = capture, .serve = serve, .finish = finish, .observer = options->observer
	};
	capture->agents = agents_new(recording, &settings, &listener);
	if (!agents_start(capture->agents, &options->targets, error)) {
		agents_free(capture->agents);
		return NULL;
	}
	if (!options->is_live_view)
		capture->rss = rss_log_new(recording, false, read_rss, capture);
	capture->engine = (struct engine){
		.fd = capture->agents->link.events,
		.variables = capture->agents->variables,
		.may_miss_targets = true,
		.drain = drain,
		.catch_up = catch_up,
		.has_targets = has_targets,
		.stop = stop,
		.describe = describe,
		.free = free_capture,
	};
	return &g_steal_pointer(&capture)->engine;
}
