#include "cli/doctor/checks.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/doctor/remedy.h"
#include "cli/engines.h"
#include "cli/options/record.h"
#include "os/advice.h"
#include "profile/gaps.h"
#include "profile/samples.h"
#include "symbols/debug_file.h"
#include "symbols/user_cache.h"

/* A few ticks of the slowest timer. A trial that shows nothing is repeated with more work. */
#define WORK_MS 30
#define MAX_WORK_MS 1000
#define WORK_FACTOR 5
/* With a period of an hour, it never takes a sample. */
#define IDLE_EVENT "cpu-clock@3600000000000"

static bool leave_unread(void *context, struct recording *recording, GError **error)
{
	_exit(CLI_SUCCESS);
}

/* `tally record -a` until its events are open. Other processes are none of our business. */
static int open_machine(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) events = event_specs_new();
	struct record_request request = {
		.options = { .events = events, .targets.is_machine = true },
		.description = "the machine",
		.started = leave_unread,
	};
	if (!record_arguments_understand(&(struct record_arguments){ 0 }, &request.options,
					 &error) ||
	    !event_specs_parse(events, IDLE_EVENT, &error))
		return recorder_fail(error);
	return cli_record_run(&(struct recorder_options){ .output = "/dev/null" }, request);
}

static bool is_shown_by_success(struct profile *profile)
{
	return true;
}

static bool has_spans(struct profile *profile)
{
	return profile && profile_count(profile, PROFILE_SPANS) > 1;
}

static bool has_kernel_names(struct profile *profile)
{
	for (uint32_t id = 1; profile && id < profile_count(profile, PROFILE_FUNCTIONS); id++) {
		const struct function *function = profile_function(profile, id);
		if (profile_image(profile, function->image)->kind == IMAGE_KERNEL &&
		    !function->is_nameless)
			return true;
	}
	return false;
}

/* Nearly every stack passes through the C library, which distributions strip. */
static char *find_libc_debug_file(GError **error)
{
	Dl_info libc = { 0 };
	dladdr(gnu_get_libc_version(), &libc);
	AUTO(image_file) image = libc.dli_fname ? image_file_open(libc.dli_fname) : NULL;
	const struct debug_search search = { 0 };
	AUTO(image_file) separate = image ? debug_file_find(&search, "", image) : NULL;
	SCOPED(debug_files) files = { 0 };
	if (image && debug_files_init(&files, separate ?: image, image, &search, ""))
		return g_strdup(files.main->path);
	error_set(
		error, 0,
		"the C library has no debug file here, so its inner functions have no names; " ADVICE_LIBC_DEBUG_FILE);
	return NULL;
}

static char *list_debug_servers(GError **error)
{
	g_autofree char *hosts = debug_servers_list(error);
	return hosts ? g_strconcat("reports ask ", hosts, "; this check does not", NULL) : NULL;
}

#define LAUNCHING(run, line) \
	.usage = line " -- PROGRAM", .trial = { .command = (run), .words = (line) }
#define ATTACHING(run, line) \
	.usage = line " -p PID", .trial = { .command = (run), .words = (line), .attaches = true }

const struct check checks[] = {
	{ .name = "record",
	  .purpose = "Sample a command's CPU time",
	  LAUNCHING(cli_record, "record"),
	  .function = "trial_work",
	  .names_capture = true },
	{ .name = "bpf",
	  .purpose = "The bpf capture: whole stacks, at the least cost",
	  LAUNCHING(cli_record, "record --capture bpf"),
	  .function = "trial_work" },
	{ .name = "perf",
	  .purpose = "The perf capture: stacks up to 64 KiB",
	  LAUNCHING(cli_record, "record --capture perf"),
	  .function = "trial_work" },
	{ .name = "timer",
	  .purpose = "The timer capture, from inside the program",
	  LAUNCHING(cli_record, "record --capture timer"),
	  .function = "trial_work" },
	{ .name = "wall",
	  .purpose = "The stacks of waits, with --wall",
	  LAUNCHING(cli_record, "record --wall"),
	  .metric = "wait",
	  .function = "trial_wait" },
	{ .name = "wait-causes",
	  .purpose = "Who caused a wait, and who held a lock",
	  LAUNCHING(cli_record, "record --wall --capture bpf"),
	  .metric = "caused-wait",
	  .function = "trial_work" },
	{ .name = "span-probes",
	  .purpose = "Time a function's calls, with --span",
	  .usage = "record --span FUNCTION -- PROGRAM",
	  .trial = { .command = cli_record, .words = "record --span trial_leak" },
	  .is_shown_by = has_spans },
	{ .name = "attach",
	  .purpose = "Sample a running process of your own",
	  ATTACHING(cli_record, "record"),
	  .function = "trial_work",
	  .names_capture = true },
	{ .name = "machine",
	  .purpose = "Sample the whole machine",
	  .usage = "record -a",
	  .trial = { .command = open_machine, .words = "record" },
	  .is_shown_by = is_shown_by_success },
	{ .name = "kernel-frames",
	  .purpose = "Sample time in the kernel",
	  .usage = "record -- PROGRAM",
	  .trial = { .command = cli_record, .words = "record -e cpu-clock:k" },
	  .function = "trial_work" },
	{ .name = "kernel-names",
	  .purpose = "The names of the kernel's functions",
	  .usage = "record -- PROGRAM",
	  .trial = { .command = cli_record, .words = "record -e cpu-clock:k" },
	  .is_shown_by = has_kernel_names },
	{ .name = "counters",
	  .purpose = "Hardware events, such as cycles",
	  LAUNCHING(cli_record, "record -e cycles") },
	{ .name = "tracepoints",
	  .purpose = "The kernel's tracepoints",
	  LAUNCHING(cli_record, "record -e sched:sched_switch"),
	  .function = "trial_wait" },
	{ .name = "heap",
	  .purpose = "Record a command's allocations",
	  LAUNCHING(cli_heap, "heap"),
	  .metric = "alloc-bytes",
	  .function = "trial_leak" },
	{ .name = "leaks",
	  .purpose = "Search for leaks, with heap --leaks",
	  LAUNCHING(cli_heap, "heap --leaks"),
	  .metric = "leaked-bytes",
	  .function = "trial_leak" },
	{ .name = "heap-attach",
	  .purpose = "Record a running process's allocations",
	  ATTACHING(cli_heap, "heap"),
	  .metric = "alloc-bytes",
	  .function = "trial_leak" },
	{ .name = "count",
	  .purpose = "Count instructions and calls exactly",
	  LAUNCHING(cli_count, "count"),
	  .function = "trial_leak" },
	{ .name = "debug-info",
	  .purpose = "Names and lines inside the C library",
	  .look = find_libc_debug_file },
	{ .name = "debuginfod",
	  .purpose = "Download debug files that are missing",
	  .look = list_debug_servers },
	{ .name = "cache", .purpose = "Keep names between runs", .look = user_cache_locate },
	{ 0 },
};

static bool stack_holds(const struct profile *profile, uint32_t id, const char *function)
{
	for (; id; id = profile_stack(profile, id)->parent) {
		uint32_t location = profile_stack(profile, id)->location;
		if (g_str_equal(profile_function_at(profile, location)->name, function))
			return true;
	}
	return false;
}

static bool has_cost(struct profile *profile, const struct check *check)
{
	if (!profile || profile_count(profile, PROFILE_METRICS) <= 1)
		return false;
	uint32_t metric = check->metric ? profile_find_metric(profile, check->metric) : 1;
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; metric && (count = sample_scan_next(scan));) {
		const int64_t *stacks = sample_scan_column(scan, SAMPLE_STACK);
		const int64_t *values = sample_scan_values(scan, metric);
		for (size_t i = 0; i < count; i++) {
			if (values[i] > 0 &&
			    (!check->function || stack_holds(profile, stacks[i], check->function)))
				return true;
		}
	}
	return false;
}

/* What a report of it would say is missing. Too few samples are not a reason. */
static char *explain_lack(struct profile *profile)
{
	if (!profile)
		return g_strdup("the command succeeds, but writes no profile");
	g_autoptr(GArray) gaps = gaps_list(profile);
	g_autoptr(GArray) sentences = gaps_describe(profile, gaps);
	for (size_t i = 0; i < sentences->len; i++) {
		if (gap_sentences_at(sentences, i)->kind != GAP_UNSAMPLED)
			return g_strdup(gap_sentences_at(sentences, i)->text);
	}
	uint32_t last_note = profile_count(profile, PROFILE_NOTES) - 1;
	return g_strdup(last_note ? profile_note(profile, last_note)->text
				  : "the command succeeds, but its profile lacks this");
}

/* Returns false if the command refused. Any other failure may be down to chance. */
static bool try_once(const struct trials *trials, int work_ms, struct answer *answer)
{
	const struct check *check = answer->check;
	struct trial trial = check->trial;
	trial.work_ms = work_ms;
	SCOPED(trial_result) result = trial_run(trials, trial);
	struct profile *profile = result.profile;
	g_free(answer->detail);
	answer->detail = g_steal_pointer(&result.refusal);
	if (answer->detail)
		return false;
	answer->works = check->is_shown_by ? check->is_shown_by(profile) : has_cost(profile, check);
	if (!answer->works)
		answer->detail = explain_lack(profile);
	else if (check->names_capture)
		answer->detail = g_strdup_printf("with the %s capture",
						 profile_find_setting(profile, 1, "capture"));
	return true;
}

struct answer check_run(const struct check *check, const struct trials *trials)
{
	struct answer answer = { .check = check };
	if (check->look) {
		g_autoptr(GError) error = NULL;
		char *detail = check->look(&error);
		answer.works = detail;
		answer.detail = detail ?: g_strdup(error->message);
		return answer;
	}
	for (int work_ms = WORK_MS; work_ms <= MAX_WORK_MS; work_ms *= WORK_FACTOR) {
		if (!try_once(trials, work_ms, &answer) || answer.works ||
		    remedy_is_privilege(answer.detail))
			break;
	}
	return answer;
}
