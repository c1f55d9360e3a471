/* `igprof`: records into a temporary profile, and turns that into dumps. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/options/recorder.h"
#include "cli/options/selection.h"
#include "compat/compat.h"
#include "compat/flags.h"
#include "compat/igprof/dump.h"
#include "formats/load.h"
#include "heap/heap.h"
#include "os/clock.h"
#include "os/proc_files.h"
#include "query/interpreters.h"
#include "record/capture_timer.h"

#define FREQUENCY 200
#define FLAG_FILE_INTERVAL (320 * NS_PER_MS)
#define THREAD_USER_CLOCK (-3) /* the kernel's id for the calling thread's time in user mode */
#define MAX_COUNTERS 6

struct igprof {
	bool cpu, real_time, user_time, memory, zeros, descriptors, is_compressed, is_verbose;
	const char *overhead, *target, *flag_file, *output, *unused;
	const char *program;
	enum agent_charge charge;
	struct igprof_counter counters[MAX_COUNTERS + 1];
	struct agents_observer observer;
	struct recording *recording;
	char *profile_path;
	int64_t flag_file_due;
	bool has_failed;
};

static enum flags_result parse(struct igprof *run, int argc, char **argv, GPtrArray *command,
			       GError **error)
{
	const struct flag flags[] = {
		{ "-pp", "--performance-profiler", FLAG_SWITCH, &run->cpu, NULL,
		  "Sample CPU time (the default)" },
		{ "-pr", "--real-time", FLAG_SWITCH, &run->real_time, NULL,
		  "Sample wall-clock time" },
		{ "-pu", "--user-time", FLAG_SWITCH, &run->user_time, NULL,
		  "Sample time in user mode" },
		{ "-mp", "--memory-profiler", FLAG_SWITCH, &run->memory, NULL,
		  "Record every allocation" },
		{ "-mo", "--memory-overhead", FLAG_TEXT, &run->overhead, "KIND",
		  "Charge the requested size (none), the usable one (include) or the difference (delta)" },
		{ "-ep", "--empty-memory-profiler", FLAG_SWITCH, &run->zeros, NULL,
		  "Find pages of zeros in blocks" },
		{ "-fd", "--file-descriptor", FLAG_SWITCH, &run->descriptors, NULL,
		  "Record descriptors" },
		{ "-t", "--target", FLAG_TEXT, &run->target, "TEXT",
		  "Record only programs with TEXT in their argv[0]" },
		{ "-D", "--dump-flag", FLAG_TEXT, &run->flag_file, "FILE",
		  "Dump whenever FILE appears, and delete it" },
		{ "-z", "--compress", FLAG_SWITCH, &run->is_compressed, NULL,
		  "Compress the dump with gzip" },
		{ "-o", "--output", FLAG_TEXT, &run->output, "FILE",
		  "Write one dump of all processes to FILE, or to |COMMAND" },
		{ "-d", "--debug", FLAG_SWITCH, &run->is_verbose, NULL, "Say what is written" },
		{ "-T", "--tmpdir", FLAG_TEXT, &run->unused, "DIR", "Has no effect, as in IgProf" },
		{ "-pk", "--keep-on-fork", FLAG_REFUSED,
		  .help = "use -o, whose dump has the samples of parent and child" },
		{ "-pd", NULL, FLAG_REFUSED, .help = "use tally_mark() and tally report --since" },
		{ "-ei", "--empty-init-memory", FLAG_REFUSED, .help = "use -ep" },
		{ "-eu", "--empty-track-unused", FLAG_REFUSED,
		  .help = "use tally heap, then tally report -m untouched-bytes" },
		{ "-fp", NULL, FLAG_REFUSED,
		  .help = "use tally record, then tally report --callers malloc" },
		{ "-fpi", NULL, FLAG_REFUSED,
		  .help = "use tally record, then tally report --callers FUNCTION" },
		{ "-fpf", NULL, FLAG_REFUSED,
		  .help = "use tally record, then tally report --callers FUNCTION" },
		{ "-finst", NULL, FLAG_REFUSED,
		  .help = "use tally record, which needs no special build" },
		{ "-np", "--energy-profiler", FLAG_REFUSED,
		  .help = "use -pp, since energy mostly follows CPU time" },
		{ "-j", "--jemalloc", FLAG_REFUSED,
		  .help = "use -mp alone, which follows jemalloc" },
		{ 0 },
	};
	/* These three carry their arguments after colons. */
	for (int i = 1; i < argc && *argv[i] == '-' && !g_str_equal(argv[i], "--"); i++) {
		if (g_str_has_prefix(argv[i], "-fp"))
			argv[i][strcspn(argv[i], ":")] = '\0';
	}
	const struct flags_syntax syntax = { "[OPTION...] PROGRAM [ARGUMENT...]", flags,
					     .runs_command = true };
	return flags_parse(&syntax, argc, argv, command, error);
}

static void choose_counters(struct igprof *run)
{
	struct igprof_counter *end = run->counters;
	if (run->cpu)
		*end++ = *igprof_counter_find(IGPROF_TICKS);
	if (run->memory) {
		*end++ = *igprof_counter_find("MEM_TOTAL");
		*end++ = *igprof_counter_find("MEM_MAX");
		*end = *igprof_counter_find("MEM_LIVE");
		end++->peak = "peak-bytes";
	}
	if (run->zeros)
		*end++ =
			(struct igprof_counter){ "MEM_LIVE", "zero-bytes", .count = "alloc-count" };
	if (run->descriptors) {
		*end++ = *igprof_counter_find("FD_USED");
		*end++ = *igprof_counter_find("FD_LIVE");
	}
}

static bool understand(struct igprof *run, GError **error)
{
	static const char *const overheads[] = { [CHARGE_REQUESTED] = "none",
						 [CHARGE_USABLE] = "include",
						 [CHARGE_SLACK] = "delta",
						 NULL };
	int charge = cli_parse_choice("-mo", run->overhead, overheads, error);
	if (charge < 0)
		return false;
	run->memory |= run->overhead != NULL;
	run->cpu |= run->real_time || run->user_time ||
		    !(run->memory || run->zeros || run->descriptors);
	run->charge = run->zeros ? CHARGE_ZERO_PAGES : charge;
	if (run->zeros && run->memory)
		return error_set(error, 0,
				 "cannot use both -ep and -mp, which both report as MEM_LIVE");
	choose_counters(run);
	return run->program ||
	       error_set(error, 0, "no program to run; use igprof [OPTION...] PROGRAM");
}

/* Before the run, which would otherwise be for nothing. */
static bool check_output(const char *output, GError **error)
{
	if (output && *output == '|')
		return true;
	if (output && !igprof_dump_may_replace(output, error))
		return false;
	g_autofree char *folder = g_path_get_dirname(output ?: "dump");
	return !access(output && !access(output, F_OK) ? output : folder, W_OK) ||
	       error_set(error, errno, "cannot write %s: %s; choose another file with -o",
			 output ?: "in this folder", g_strerror(errno));
}

static void deliver(struct igprof *run, struct profile *profile, struct igprof_dump dump)
{
	g_autoptr(GError) error = NULL;
	dump.counters = run->counters;
	if (!igprof_dump_write(&dump, profile, &error))
		run->has_failed = cli_fail(error);
	else if (run->is_verbose)
		cli_say("wrote a dump to %s", dump.destination);
}

static char *automatic_name(const struct process *process)
{
	g_autofree char *program = g_strdelimit(g_strdup(process->name), "/", '_');
	return g_strdup_printf("igprof.%s.%u.%f.gz", program, process->pid,
			       (double)g_get_real_time() / G_USEC_PER_SEC);
}

static void deliver_all(struct igprof *run, struct profile *profile)
{
	if (profile_count(profile, PROFILE_PROCESSES) == 1)
		cli_say("no process was recorded%s, so there is no dump",
			run->target ? " (check -t)" : "");
	else if (run->output)
		deliver(run, profile,
			(struct igprof_dump){ .destination = run->output,
					      .is_compressed = run->is_compressed });
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
	/* Backwards, so that a process is named after the last program that it ran. */
	for (uint32_t id = profile_count(profile, PROFILE_PROCESSES) - 1; id && !run->output;
	     id--) {
		const struct process *process = profile_process(profile, id);
		g_autofree char *name = run->is_compressed
						? g_strdup_printf("igprof.%u.gz", process->pid)
						: automatic_name(process);
		if (g_hash_table_add(done, GUINT_TO_POINTER(process->pid)))
			deliver(run, profile,
				(struct igprof_dump){ .destination = name,
						      .is_compressed = true,
						      (pid_t)process->pid });
	}
}

/* What has been recorded so far. */
static struct profile *load_profile(struct igprof *run)
{
	g_autoptr(GError) error = NULL;
	while (run->recording && !recording_wait_for_names(run->recording, NS_PER_SECOND))
		continue;
	bool is_stored = !run->recording || recording_flush_all(run->recording, &error);
	struct profile *profile = is_stored ? load_file(run->profile_path, &error) : NULL;
	if (!profile)
		run->has_failed = cli_fail(error);
	else
		interpreters_fold(profile);
	return profile;
}

static bool wants_process(void *context, pid_t pid)
{
	const struct igprof *run = context;
	g_autofree char *first_argument =
		run->target ? proc_files_read(pid, "cmdline", NULL) : NULL;
	return !run->target || (first_argument && strstr(first_argument, run->target));
}

static void dump_now(void *context, const struct agent_process *process, const char *destination)
{
	struct igprof *run = context;
	g_autofree char *folder = g_strdup_printf("/proc/%d/cwd", process->pid);
	/* We write and run things on its behalf, so it must not have given up our privileges. */
	if (proc_files_user(process->pid) != geteuid()) {
		cli_say("no dump for process %d, which runs as another user", process->pid);
		return;
	}
	AUTO(profile) profile = load_profile(run);
	if (!profile)
		return;
	g_autofree char *name =
		automatic_name(profile_process(process->recording->profile, process->row));
	deliver(run, profile,
		(struct igprof_dump){ .destination = *destination ? destination : name,
				      folder,
				      !*destination,
				      process->pid });
}

static void watch_flag_file(void *context, struct engine *engine)
{
	struct igprof *run = context;
	if (!run->flag_file || clock_now() < run->flag_file_due)
		return;
	run->flag_file_due = clock_now() + FLAG_FILE_INTERVAL;
	if (unlink(run->flag_file))
		return;
	engine->catch_up(engine);
	AUTO(profile) profile = load_profile(run);
	if (profile)
		deliver_all(run, profile);
}

static struct engine *start_engine(void *context, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	struct igprof *run = context;
	run->recording = recording;
	run->observer = (struct agents_observer){ run, wants_process, dump_now };
	const struct agents_targets targets = { .program = run->program, .child = child };
	int64_t clock = run->user_time ? THREAD_USER_CLOCK : 0;
	if (run->real_time)
		clock = CLOCK_MONOTONIC;
	if (!run->memory && !run->zeros && !run->descriptors)
		return capture_timer_new(
			recording,
			&(struct timer_options){
				.targets = targets, FREQUENCY, clock, &run->observer },
			error);
	struct agent_settings settings = { run->descriptors ? AGENT_FDS : 0, run->charge,
					   .timer_clock = clock };
	return heap_new(recording,
			&(struct heap_options){ targets, settings, run->cpu ? FREQUENCY : 0,
						&run->observer },
			error);
}

static int record_and_dump(struct igprof *run, char **command, const char *folder)
{
	g_autofree char *path = run->profile_path =
		g_build_filename(folder, CLI_DEFAULT_FILE, NULL);
	struct recorder_options options = { .output = path, .is_quiet = true };
	struct supervisor_job job = { run->cpu && !run->counters[1].name ? "record" : "heap",
				      command, .start = start_engine, run, watch_flag_file };
	int status = recorder_run(&options, &job);
	run->recording = NULL;
	AUTO(profile) profile = g_file_test(path, G_FILE_TEST_EXISTS) ? load_profile(run) : NULL;
	unlink(path);
	if (profile)
		deliver_all(run, profile);
	return run->has_failed ? CLI_RECORDER_ERROR : status;
}

int compat_igprof(int argc, char **argv)
{
	struct igprof run = { 0 };
	g_autoptr(GPtrArray) command = g_ptr_array_new();
	g_autoptr(GError) error = NULL;
	enum flags_result result = parse(&run, argc, argv, command, &error);
	if (result == FLAGS_HELPED)
		return CLI_SUCCESS;
	run.program = result == FLAGS_PARSED ? command->pdata[0] : NULL;
	if (result == FLAGS_FAILED || !understand(&run, &error) ||
	    !check_output(run.output, &error))
		return recorder_fail(error);
	g_autofree char *folder = g_dir_make_tmp("tally-igprof-XXXXXX", &error);
	if (!folder)
		return recorder_fail(error);
	int status = record_and_dump(&run, (char **)command->pdata, folder);
	rmdir(folder);
	return status;
}
