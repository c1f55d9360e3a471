#include "events/access.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "events/pmu.h"
#include "os/advice.h"
#include "os/clock.h"

#define PROBE_PERIOD 1000000
/* The kernel's clock events tick no faster. */
#define MAX_RATE 100000
/* The most of each that a CPU is taken to make in a second. */
#define CYCLES_PER_SECOND INT64_C(5000000000)
#define OTHERS_PER_SECOND INT64_C(50000000)

static int64_t read_setting(const char *name, int64_t fallback)
{
	g_autofree char *path = g_strconcat("/proc/sys/kernel/", name, NULL);
	g_autofree char *text = NULL;
	return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10)
							    : fallback;
}

int64_t event_max_rate(void)
{
	int64_t rate = read_setting("perf_event_max_sample_rate", MAX_RATE);
	return CLAMP(rate, 1, MAX_RATE);
}

int event_open(const struct perf_event_attr *attributes, pid_t tid, int cpu, unsigned long flags)
{
	struct perf_event_attr adapted = *attributes;
	if (cpu >= 0)
		pmu_adapt(&adapted, cpu);
	return (int)syscall(SYS_perf_event_open, &adapted, tid, cpu, -1,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

bool event_explain_failure(int cause, GError **error)
{
	const char *remedy = "";
	if (cause == EMFILE)
		remedy = "; each thread needs a descriptor or two for each CPU, so raise ulimit -n";
	else if (cause == EACCES && read_setting("perf_event_paranoid", 0) > 2)
		remedy = "; run as root, or " ADVICE_PERF_EVENTS;
	else if (cause == EACCES)
		remedy = "; only root can sample another user's or a privileged process";
	else if (cause == EPERM || cause == ENOSYS)
		remedy =
			"; a seccomp filter or this kernel forbids it, so " ADVICE_PERF_EVENTS_FILTERED;
	return error_set(error, cause, "perf_event_open failed: %s%s", g_strerror(cause), remedy);
}

/* Returns 0 or an errno. */
static int try_opening(const struct event_spec *spec, enum event_use use)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .disabled = 1,
					      .sample_period = use == EVENT_FOR_SAMPLING
								       ? PROBE_PERIOD
								       : 0 };
	event_spec_apply(spec, &attributes);
	int fd = event_open(&attributes, 0, -1, 0);
	return fd < 0 ? errno : close(fd);
}

bool event_is_in_kernel_only(const struct event_spec *spec)
{
	return spec->encoding.type == PERF_TYPE_TRACEPOINT ||
	       event_is_software(spec, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	       event_is_software(spec, PERF_COUNT_SW_CPU_MIGRATIONS);
}

static bool explain(const struct event_spec *spec, enum event_use use, int cause, GError **error)
{
	struct event_spec plain = *spec;
	plain.precision = 0;
	struct event_spec clock = { .encoding = { .type = PERF_TYPE_SOFTWARE }, .in_user = true };
	int basic_cause = try_opening(&clock, EVENT_FOR_COUNTING);
	if (event_needs_counter(spec) && spec->encoding.kind != EVENT_KIND_PMU && !pmu_has_core())
		return error_set(error, ENODEV, ADVICE_NO_COUNTERS "; try -e cpu-clock");
	/* What allows events in user space would not be enough for one that needs the kernel. */
	if (basic_cause && (basic_cause != EACCES || !spec->in_kernel))
		return event_explain_failure(basic_cause, error);
	if (cause == EACCES ||
	    (geteuid() && spec->encoding.kind == EVENT_KIND_PMU && !spec->in_kernel))
		return error_set(error, EACCES, "events in the kernel need " ADVICE_KERNEL_EVENTS);
	if (spec->precision && !try_opening(&plain, use))
		return error_set(
			error, cause,
			"it cannot be sampled that precisely here; use :P for the best that works");
	if (use == EVENT_FOR_SAMPLING && !try_opening(&plain, EVENT_FOR_COUNTING))
		return error_set(error, cause, "it can only be counted; use tally stat");
	if (cause == ENOENT || cause == EINVAL || cause == EOPNOTSUPP)
		return error_set(
			error, ENOENT,
			"this machine cannot count it for a thread; tally events shows what works");
	return event_explain_failure(cause, error);
}

bool event_negotiate(struct event_spec *spec, enum event_use use, GError **error)
{
	bool wants_best = spec->precision == EVENT_MOST_PRECISE;
	bool can_be_precise = event_needs_counter(spec) && pmu_knows_precision();
	if (use == EVENT_FOR_COUNTING || (wants_best && !can_be_precise))
		spec->precision = 0;
	else if (wants_best)
		spec->precision--;
	for (;;) {
		int cause = try_opening(spec, use);
		if (!cause)
			return true;
		if (cause == EACCES && spec->in_kernel && !spec->has_chosen_level &&
		    !event_is_in_kernel_only(spec))
			spec->in_kernel = false;
		else if (wants_best && spec->precision)
			spec->precision--;
		else
			return explain(spec, use, cause, error);
	}
}

/* The kernel's own occurrences cannot come faster than it handles them. */
static int64_t most_per_second(const struct event_spec *spec)
{
	if (event_is_clock(spec))
		return NS_PER_SECOND;
	uint64_t config = spec->encoding.config[0];
	bool is_rare = config == PERF_COUNT_HW_CACHE_MISSES ||
		       config == PERF_COUNT_HW_CACHE_REFERENCES ||
		       config == PERF_COUNT_HW_BRANCH_MISSES;
	if (spec->encoding.type == PERF_TYPE_HARDWARE && !is_rare)
		return CYCLES_PER_SECOND;
	return event_needs_counter(spec) ? OTHERS_PER_SECOND : 0;
}

int64_t event_least_period(const struct event_spec *spec)
{
	return MAX(most_per_second(spec) / event_max_rate(), 1);
}

bool event_check_period(const struct event_spec *spec, GError **error)
{
	int64_t least = event_least_period(spec);
	return !spec->period || (int64_t)spec->period >= least ||
	       error_set(error, EINVAL,
			 "a sample every %" PRIu64
			 " would swamp the machine; the safe limit is %s@%" PRId64,
			 spec->period, spec->name, least);
}
