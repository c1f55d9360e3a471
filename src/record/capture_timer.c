#include "record/capture_timer.h"

#include <sys/epoll.h>

#include "link/timer_samples.h"
#include "record/polled_waits.h"
#include "record/waits.h"
#include "recording/cpu_samples.h"
#include "recording/rss_log.h"

struct capture_timer {
	struct engine engine; /* comes first */
	struct agents *agents;
	struct rss_log *rss;	    /* may be NULL */
	struct polled_waits *waits; /* may be NULL */
};

static struct agents *agents_of(struct engine *engine)
{
	return ((struct capture_timer *)engine)->agents;
}

static struct rss_log *rss_of(struct engine *engine)
{
	return ((struct capture_timer *)engine)->rss;
}

static struct polled_waits *waits_of(struct engine *engine)
{
	return ((struct capture_timer *)engine)->waits;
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

static void take_samples(struct engine *engine)
{
	struct agents *agents = agents_of(engine);
	for (size_t i = 0; i < agents->processes->len; i++)
		timer_samples_drain(agents->processes->pdata[i], &agents->settings);
}

static void catch_up(struct engine *engine)
{
	take_samples(engine);
	if (waits_of(engine))
		polled_waits_catch_up(waits_of(engine));
}

static void drain(struct engine *engine)
{
	if (waits_of(engine))
		polled_waits_tick(waits_of(engine));
	agents_serve(agents_of(engine));
	if (link_is_sweep_due(&agents_of(engine)->link)) {
		agents_name_python_threads(agents_of(engine));
		take_samples(engine);
	}
	if (rss_of(engine))
		rss_log_tick(rss_of(engine));
}

static void serve(void *context, struct agent_process *process, struct link_message *message)
{
	const struct link_request *request = &message->request;
	if (request->type == REQUEST_MARK || request->type == REQUEST_DUMP)
		take_samples(context);
}

static void begin(void *context, struct agent_process *process)
{
	if (waits_of(context))
		polled_waits_add_process(waits_of(context), process);
}

static void finish(void *context, struct agent_process *process)
{
	if (waits_of(context))
		polled_waits_finish_process(waits_of(context), process);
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
	if (waits_of(engine))
		polled_waits_catch_up(waits_of(engine));
	agents_stop(agents);
	timer_samples_end(agents);
	if (waits_of(engine))
		polled_waits_stop(waits_of(engine));
}

static char *describe(struct engine *engine)
{
	return cpu_samples_describe(agents_of(engine)->recording);
}

static void free_capture(struct engine *engine)
{
	g_clear_pointer(&((struct capture_timer *)engine)->rss, rss_log_free);
	agents_free(agents_of(engine));
	g_clear_pointer(&((struct capture_timer *)engine)->waits, polled_waits_free);
	g_free(engine);
}

/* The agents take an event without a pointer for a wake-up and no more. */
static void start_waits(struct capture_timer *capture)
{
	epoll_ctl(capture->agents->link.events, EPOLL_CTL_ADD, polled_waits_fd(capture->waits),
		  &(struct epoll_event){ .events = EPOLLIN });
	polled_waits_catch_up(capture->waits);
}

struct engine *capture_timer_new(struct recording *recording, const struct timer_options *options,
				 GError **error)
{
	g_autofree struct capture_timer *capture = g_new0(struct capture_timer, 1);
	struct agent_settings settings = { .timer_clock = options->clock };
	timer_samples_begin(recording, options->frequency, &settings);
	if (options->with_waits) {
		waits_add_metrics(recording, false);
		capture->waits = polled_waits_new(recording, settings.timer_period);
	}
	struct agents_listener listener = { .context = capture,
					    .begin = begin,
					    .serve = serve,
					    .finish = finish,
					    .observer = options->observer };
	capture->agents = agents_new(recording, &settings, &listener);
	if (!agents_start(capture->agents, &options->targets, error)) {
		free_capture(&g_steal_pointer(&capture)->engine);
		return NULL;
	}
	if (capture->waits)
		start_waits(capture);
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
