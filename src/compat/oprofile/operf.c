/* operf: tally record, into a session. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/engines.h"
#include "cli/options/targets.h"
#include "compat/compat.h"
#include "compat/oprofile/events.h"
#include "compat/oprofile/session.h"
#include "daemon/store.h"
#include "formats/folder.h"
#include "os/private_file.h"
#include "recording/output_place.h"
#include "recording/recording.h"

#define FAILED_SESSION "previous.failed"

struct operf {
	const char *directory, *pid, *vmlinux;
	bool is_system_wide, appends, by_thread, by_cpu, is_moot;
	struct store current;
	char *name; /* of the new file */
};

static void operf_deinit(struct operf *operf)
{
	store_deinit(&operf->current);
	g_free(operf->name);
}

static bool has_good_run(const char *session)
{
	g_autoptr(GPtrArray) paths = store_list(session);
	for (size_t i = 0; i < paths->len; i++) {
		if (output_place_holds_good_profile(paths->pdata[i]))
			return true;
	}
	return false;
}

/* A session that only failed does not displace a good one. */
static char *choose_previous(const struct operf *operf)
{
	g_autofree char *previous = op_session_path(operf->directory, "previous");
	if (has_good_run(operf->current.path) || !has_good_run(previous))
		return g_steal_pointer(&previous);
	cli_say("the failed run is now session:" FAILED_SESSION
		"; session:previous is still the last good one");
	return op_session_path(operf->directory, FAILED_SESSION);
}

static bool rotate(const struct operf *operf, GError **error)
{
	if (!store_measure(&operf->current).file_count)
		return true;
	g_autofree char *previous = choose_previous(operf);
	g_autofree char *deleted =
		store_clear(&(struct store){ .path = previous }, NULL, NULL, error);
	rmdir(previous);
	g_autofree char *moved =
		deleted ? store_clear(&operf->current, operf->name, previous, error) : NULL;
	int folder = moved ? open(previous, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
	if (folder >= 0) {
		private_file_hand_over(folder);
		close(folder);
	}
	return moved;
}

/* Only now, so that a run that cannot start costs no earlier data. */
static bool begin_session(void *context, struct recording *recording, GError **error)
{
	const struct operf *operf = context;
	unsigned separation = OP_BY_LIBRARY | OP_BY_KERNEL | (operf->by_thread ? OP_BY_THREAD : 0) |
			      (operf->by_cpu ? OP_BY_CPU : 0);
	g_autofree char *tag = op_setup_format((struct op_setup){ .separation = separation });
	recording_set(recording, OP_TAG_SETTING, tag);
	op_processor_store(operf->directory);
	if (!operf->appends && !rotate(operf, error))
		return false;
	fputs("operf: Profiler started\n", stderr);
	return true;
}

static bool take_session(struct operf *operf, GError **error)
{
	g_autofree char *current = op_session_path(operf->directory, OP_CURRENT);
	g_autoptr(GError) cause = NULL;
	operf->name = folder_name_file();
	private_file_make_folders(current, 0700);
	if (store_init(&operf->current, current, &cause)) {
		private_file_protect(operf->current.lock);
		return true;
	}
	if (cause->code != EBUSY)
		return error_set(error, cause->code, "%s", cause->message);
	return error_set(error, EBUSY,
			 "process %d is already recording into %s; choose another --session-dir",
			 store_find_owner(operf->current.fd), operf->directory);
}

static int record(struct operf *operf, GArray *events, char **command)
{
	SCOPED(target_options) targets = { .all = operf->is_system_wide, .is_stand_in = true };
	targets.pid_lists = g_strdupv((char *[]){ (char *)operf->pid, NULL });
	g_autoptr(GError) error = NULL;
	if (!target_options_understand(&targets, "record", command, &error))
		return recorder_fail(error);
	SCOPED(recorder_options) shared = { 0 };
	shared.output = g_build_filename(operf->current.path, operf->name, NULL);
	const struct record_request request = {
		.options = { .frequency = OP_FREQUENCY,
			     .events = events,
			     .targets = target_options_resolve(&targets, 0),
			     .vmlinux = operf->vmlinux },
		.command = targets.command,
		.description = targets.description,
		.started = begin_session,
		.context = operf,
	};
	return cli_record_run(&shared, request);
}

int compat_operf(int argc, char **argv)
{
	SCOPED(operf) operf = { .directory = OP_LOCAL_DIRECTORY };
	g_autoptr(GPtrArray) lists = g_ptr_array_new();
	g_autoptr(GPtrArray) operands = g_ptr_array_new();
	const struct flag flags[] = {
		{ "-p", "--pid", FLAG_TEXT, &operf.pid, "PID",
		  "Attach to this process, until Ctrl-C" },
		{ "-s", "--system-wide", FLAG_SWITCH, &operf.is_system_wide, NULL,
		  "Record the whole machine, until Ctrl-C" },
		{ "-e", "--events", FLAG_LIST, lists, "LIST",
		  "Each is NAME:COUNT[:MASK[:KERNEL[:USER]]]" },
		{ NULL, "--event", FLAG_LIST, lists, "LIST", "The same" },
		{ "-g", "--callgraph", FLAG_SWITCH, &operf.is_moot, NULL,
		  "Whole stacks are always recorded" },
		{ "-t", "--separate-thread", FLAG_SWITCH, &operf.by_thread, NULL,
		  "Have reports keep threads apart" },
		{ "-c", "--separate-cpu", FLAG_SWITCH, &operf.by_cpu, NULL,
		  "Have reports keep CPUs apart" },
		{ "-k", "--vmlinux", FLAG_TEXT, &operf.vmlinux, "FILE",
		  "Take the kernel's source lines and code from FILE" },
		OP_SESSION_FLAG("-d", &operf.directory),
		{ "-a", "--append", FLAG_SWITCH, &operf.appends, NULL,
		  "Add to the current session, and do not make it the previous one" },
		{ "-l", "--lazy-conversion", FLAG_SWITCH, &operf.is_moot, NULL,
		  "Nothing needs converting" },
		OP_VERBOSE_FLAG,
		{ 0 }
	};
	int status = op_parse_flags("[OPTION...] (COMMAND... | --pid PID | --system-wide)", flags,
				    true, argv, operands);
	if (status >= 0)
		return status;
	char **command = (char **)operands->pdata;
	if ((*command != NULL) + (operf.pid != NULL) + operf.is_system_wide != 1) {
		cli_say("operf needs one of a command, --pid and --system-wide");
		return CLI_ERROR;
	}
	g_autofree char *program = *command ? g_find_program_in_path(*command) : NULL;
	if (*command && !program) {
		cli_say("cannot run %s: there is no such program", *command);
		return CLI_NOT_FOUND;
	}
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) specs = event_specs_new();
	g_autofree char *events = op_events_parse(lists, EVENT_FOR_SAMPLING, specs, &error);
	if (!events || !take_session(&operf, &error))
		return cli_fail(error);
	status = record(&operf, specs, command);
	if (!faccessat(operf.current.fd, operf.name, F_OK, 0))
		fputs("\nProfiling done.\n", stderr);
	return status;
}
