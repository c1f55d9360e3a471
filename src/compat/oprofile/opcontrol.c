/* opcontrol: tally daemon and tally ctl, on a session. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/compat.h"
#include "compat/oprofile/events.h"
#include "compat/oprofile/session.h"
#include "daemon/client.h"
#include "daemon/settings.h"
#include "text/text.h"

/* Holds what settings_quote() gives. */
#define SETTINGS_FILE "daemonrc"
/* OProfile's buffer is measured in samples without stacks. */
#define BYTES_PER_SAMPLE 64
#define MIN_BUFFER_SIZE (8 << 20)
#define MAX_BUFFER_SIZE (1 << 30)

struct opcontrol {
	/* As typed. */
	bool is_moot, starts_daemon, starts, dumps, stops, shuts_down, resets, shows_status,
		lists_events, has_no_vmlinux;
	const char *typed_directory, *save_name, *separation, *images, *vmlinux;
	int64_t depth, buffer_size; /* or -1 */
	GPtrArray *events;
	/* As understood. */
	char *directory;
	char *folder;
	json_t *status; /* NULL if no daemon runs */
	struct settings settings;
};

static void opcontrol_deinit(struct opcontrol *control)
{
	g_ptr_array_unref(control->events);
	g_free(control->directory);
	g_free(control->folder);
	json_decref(control->status);
	settings_deinit(&control->settings);
}

static bool look_for_daemon(struct opcontrol *control, GError **error)
{
	g_autoptr(GError) cause = NULL;
	json_decref(control->status);
	control->status = client_ask_status(control->folder, &cause);
	return control->status || cause->code == ESRCH ||
	       error_set(error, cause->code, "%s", cause->message);
}

static bool tell(const struct opcontrol *control, const char *verb, const char *argument,
		 GError **error)
{
	g_autofree char *reply = client_ask(control->folder, verb, argument, error);
	return reply;
}

/* tally ctl may have changed them since they were stored. */
static bool ask_settings(struct opcontrol *control, GError **error)
{
	for (size_t key = 0; key < KEY_COUNT; key++) {
		json_t *value = json_object_get(json_object_get(control->status, "settings"),
						settings_keys[key].name);
		for (size_t i = 0; value && i < MAX(json_array_size(value), 1); i++) {
			if (!settings_put(&control->settings, key,
					  json_string_value(json_array_get(value, i) ?: value)
						  ?: "",
					  error))
				return false;
		}
	}
	return true;
}

static bool load_settings(struct opcontrol *control, GError **error)
{
	g_autofree char *path = g_build_filename(control->directory, SETTINGS_FILE, NULL);
	g_autofree char *event = op_events_translate("default", EVENT_FOR_SAMPLING, NULL);
	struct settings *settings = &control->settings;
	SCOPED(settings) stored = { 0 };
	g_autofree char *text = NULL;
	g_auto(GStrv) words = NULL;
	if (g_file_test(path, G_FILE_TEST_EXISTS) &&
	    (!g_file_get_contents(path, &text, NULL, error) ||
	     !g_shell_parse_argv(text, NULL, &words, error) ||
	     !settings_put_words(&stored, words, error))) {
		g_prefix_error(error, "%s: ", path);
		return false;
	}
	settings_put_words(settings,
			   (char *[]){ "frequency=" G_STRINGIFY(OP_FREQUENCY), "max-age=0",
				       "max-size=0", NULL },
			   NULL);
	settings_put(settings, KEY_EVENT, event, NULL);
	settings_override(settings, &stored);
	return settings_put(settings, KEY_OUTPUT, control->folder, error);
}

static bool store_settings(const struct opcontrol *control, GError **error)
{
	g_autofree char *path = g_build_filename(control->directory, SETTINGS_FILE, NULL);
	g_autofree char *text = settings_quote(&control->settings);
	if (g_mkdir_with_parents(control->directory, 0700))
		return error_set(error, errno, "cannot use the folder %s: %s", control->directory,
				 g_strerror(errno));
	if (control->typed_directory)
		op_session_remember(control->directory);
	op_processor_store(control->directory);
	return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
					error);
}

static bool change_events(const struct opcontrol *control, struct settings *changes, GError **error)
{
	g_autoptr(GArray) specs = event_specs_new();
	g_autofree char *events =
		op_events_parse(control->events, EVENT_FOR_SAMPLING, specs, error);
	for (size_t i = 0; events && i < specs->len; i++) {
		struct event_spec *spec = event_specs_at(specs, i);
		if (!event_negotiate(spec, EVENT_FOR_SAMPLING, error) ||
		    !event_check_period(spec, error)) {
			g_prefix_error(error, "cannot sample %s: ", spec->name);
			return false;
		}
	}
	/* Without a count, each occurrence of a software event is a sample, whatever the rate. */
	for (size_t i = 0; events && i < specs->len; i++) {
		const struct event_spec *spec = event_specs_at(specs, i);
		uint64_t period =
			spec->period ?: !event_is_clock(spec) && !event_needs_counter(spec);
		g_autofree char *event =
			period ? g_strdup_printf("%s@%" G_GUINT64_FORMAT, spec->name, period)
			       : g_strdup(spec->name);
		if (!settings_put(changes, KEY_EVENT, event, error))
			return false;
	}
	return events;
}

static bool change_images(const char *list, struct settings *changes, GError **error)
{
	g_auto(GStrv) images = g_strsplit(list, ",", -1);
	for (char **image = images; *image; image++) {
		if (!settings_put(changes, KEY_IMAGE, g_str_equal(*image, "all") ? "" : *image,
				  error))
			return false;
	}
	return *images || error_set(error, 0, "--image needs paths, or the word all");
}

static bool gather_changes(const struct opcontrol *control, struct settings *changes,
			   GError **error)
{
	struct op_setup setup = op_setup_parse(settings_get(&control->settings, KEY_TAG));
	if (control->separation &&
	    !op_separation_parse(control->separation, &setup.separation, error))
		return false;
	setup.depth = control->depth < 0 ? setup.depth : control->depth;
	g_autofree char *tag = op_setup_format(setup);
	int64_t samples = MIN(control->buffer_size, MAX_BUFFER_SIZE / BYTES_PER_SAMPLE);
	g_autofree char *size =
		g_strdup_printf("%" PRId64, MAX(samples * BYTES_PER_SAMPLE, MIN_BUFFER_SIZE));
	return ((!control->separation && control->depth < 0) ||
		settings_put(changes, KEY_TAG, tag, error)) &&
	       (!control->events->len || change_events(control, changes, error)) &&
	       (!control->images || change_images(control->images, changes, error)) &&
	       ((!control->vmlinux && !control->has_no_vmlinux) ||
		settings_put(changes, KEY_VMLINUX, control->vmlinux ?: "", error)) &&
	       (samples < 0 || settings_put(changes, KEY_BUFFER_SIZE, samples ? size : "", error));
}

static bool is_recording(const struct opcontrol *control)
{
	return json_array_size(json_object_get(control->status, "events"));
}

/* Stores nothing that the daemon has refused. Returns an exit status. */
static int set_up_and_start(struct opcontrol *control)
{
	g_autoptr(GError) error = NULL;
	SCOPED(settings) changes = { 0 };
	if (!gather_changes(control, &changes, &error))
		return cli_fail(error);
	g_autofree char *words = settings_quote(&changes);
	settings_override(&control->settings, &changes);
	bool needs_daemon = control->starts || control->starts_daemon;
	if (control->status && ((*words && !tell(control, "set", words, &error)) ||
				(control->starts && !tell(control, "start", "", &error))))
		return cli_fail(error);
	if (!control->status && needs_daemon) {
		if (cli_daemon_detach(NULL, &control->settings, !control->starts))
			return CLI_ERROR;
		puts("Daemon started.");
	}
	bool only_names_directory =
		control->typed_directory &&
		!(control->stops || control->dumps || control->resets || control->shuts_down ||
		  control->shows_status || control->save_name);
	if ((*words || needs_daemon || only_names_directory) && !store_settings(control, &error))
		return cli_fail(error);
	if (control->starts)
		puts("Profiler running.");
	return CLI_SUCCESS;
}

static void print_line(const char *label, const char *value)
{
	g_autofree char *printable = text_printable(value);
	printf("%s: %s\n", label, printable);
}

static void print_event(size_t index, const struct event_spec *spec, const struct plan *plan)
{
	uint64_t usual = event_is_clock(spec) ? 1000000000 / plan->sampler.frequency
					      : !event_needs_counter(spec);
	g_autofree char *event =
		op_event_format(spec->name, spec->period ?: usual, spec->in_kernel, spec->in_user);
	g_autofree char *label = g_strdup_printf("Event %zu", index);
	print_line(label, event);
}

static bool print_status(struct opcontrol *control, GError **error)
{
	SCOPED(plan) plan;
	if (!plan_init(&plan, &control->settings, error) || !look_for_daemon(control, error))
		return false;
	if (control->status)
		printf("Daemon %s: pid %" JSON_INTEGER_FORMAT "\n",
		       is_recording(control) ? "running" : "paused",
		       json_integer_value(json_object_get(control->status, "pid")));
	else
		puts("Daemon not running");
	if (json_string_value(json_object_get(control->status, "trouble")))
		print_line("Trouble",
			   json_string_value(json_object_get(control->status, "trouble")));
	print_line("Session-dir", control->directory);
	for (size_t i = 0; i < plan.sampler.events->len; i++)
		print_event(i, event_specs_at(plan.sampler.events, i), &plan);
	struct op_setup setup = op_setup_parse(plan.tag);
	char **images = plan.sampler.targets.filter.images;
	g_autofree char *separation = op_separation_format(setup.separation, " ");
	g_autofree char *filter = images ? g_strjoinv(",", images) : g_strdup("none");
	print_line("Separate options", separation);
	print_line("vmlinux file", plan.sampler.vmlinux ?: "none");
	print_line("Image filter", filter);
	printf("Call-graph depth: %" PRId64 "\n", setup.depth);
	return true;
}

/* What comes before new settings. None of it is an error without a daemon. */
static bool wind_up(struct opcontrol *control, GError **error)
{
	if ((control->stops || control->shuts_down) && !control->starts)
		puts(control->status ? "Stopping profiling." : "Daemon not running");
	if (control->status && ((control->stops && !tell(control, "stop", "", error)) ||
				(control->dumps && !tell(control, "flush", "", error))))
		return false;
	g_autofree char *target =
		control->save_name ? op_session_path(control->directory, control->save_name) : NULL;
	if (target && (!client_check_name(control->save_name, error) ||
		       !tell(control, "save", target, error)))
		return false;
	if (control->resets && g_file_test(control->folder, G_FILE_TEST_IS_DIR) &&
	    !tell(control, "reset", "", error))
		return false;
	if (!control->shuts_down || !control->status)
		return true;
	puts("Killing daemon.");
	g_clear_pointer(&control->status, json_decref);
	return tell(control, "shutdown", "", error);
}

static int carry_out(struct opcontrol *control)
{
	g_autoptr(GError) error = NULL;
	control->directory = control->typed_directory
				     ? g_canonicalize_filename(control->typed_directory, NULL)
				     : op_session_recall();
	control->folder = op_session_path(control->directory, OP_CURRENT);
	if (!look_for_daemon(control, &error) ||
	    !(control->status ? ask_settings : load_settings)(control, &error) ||
	    !wind_up(control, &error))
		return cli_fail(error);
	int status = set_up_and_start(control);
	if (!status && control->shows_status && !print_status(control, &error))
		return cli_fail(error);
	return cli_finish_output(status);
}

int compat_opcontrol(int argc, char **argv)
{
	SCOPED(opcontrol) control = { .depth = -1, .buffer_size = -1, g_ptr_array_new() };
	g_autoptr(GPtrArray) operands = g_ptr_array_new();
	const struct flag flags[] = {
		{ NULL, "--init", FLAG_SWITCH, &control.is_moot, NULL,
		  "There is no module to load" },
		{ NULL, "--setup", FLAG_SWITCH, &control.is_moot, NULL,
		  "Store the settings; may be left out" },
		{ NULL, "--start-daemon", FLAG_SWITCH, &control.starts_daemon, NULL,
		  "Start the daemon, but record nothing yet" },
		{ "-s", "--start", FLAG_SWITCH, &control.starts, NULL, "Start recording" },
		{ "-d", "--dump", FLAG_SWITCH, &control.dumps, NULL,
		  "Return once all so far is on disk" },
		{ "-t", "--stop", FLAG_SWITCH, &control.stops, NULL, "Stop recording" },
		{ "-h", "--shutdown", FLAG_SWITCH, &control.shuts_down, NULL, "End the daemon" },
		{ NULL, "--deinit", FLAG_SWITCH, &control.shuts_down, NULL, "The same" },
		{ NULL, "--reset", FLAG_SWITCH, &control.resets, NULL,
		  "Empty the current session" },
		{ NULL, "--save", FLAG_TEXT, &control.save_name, "NAME",
		  "Move the current session to session:NAME" },
		{ NULL, "--status", FLAG_SWITCH, &control.shows_status, NULL,
		  "Show the state and the settings" },
		{ "-l", "--list-events", FLAG_SWITCH, &control.lists_events, NULL, "As ophelp" },
		{ "-e", "--event", FLAG_LIST, control.events, "EVENT",
		  "NAME:COUNT[:MASK[:KERNEL[:USER]]], or default" },
		{ "-p", "--separate", FLAG_TEXT, &control.separation, "LIST",
		  "none, lib, kernel, thread, cpu or all" },
		{ "-c", "--callgraph", FLAG_NUMBER, &control.depth, "DEPTH",
		  "Have call graphs show this many callers; 0 for all" },
		{ "-i", "--image", FLAG_TEXT, &control.images, "PATHS",
		  "Only processes that run these, or all" },
		{ NULL, "--vmlinux", FLAG_TEXT, &control.vmlinux, "FILE",
		  "Take the kernel's source lines and code from FILE" },
		{ NULL, "--no-vmlinux", FLAG_SWITCH, &control.has_no_vmlinux, NULL,
		  "Only name the kernel's functions; the default" },
		{ NULL, "--buffer-size", FLAG_NUMBER, &control.buffer_size, "N",
		  "Hold 64 N bytes of samples, 8 MiB at least; 0 for the default" },
		OP_SESSION_FLAG(NULL, &control.typed_directory),
		{ NULL, "--kernel-range", FLAG_REFUSED,
		  .help = "the kernel's addresses are found without it" },
		{ NULL, "--buffer-watershed", FLAG_REFUSED, .help = "use --buffer-size" },
		{ NULL, "--cpu-buffer-size", FLAG_REFUSED, .help = "use --buffer-size" },
		{ NULL, "--xen", FLAG_REFUSED, .help = "record inside the guest" },
		{ NULL, "--active-domains", FLAG_REFUSED, .help = "record inside the guest" },
		{ NULL, "--s390hwsampbufsize", FLAG_REFUSED, .help = "use --buffer-size" },
		OP_VERBOSE_FLAG,
		{ 0 }
	};
	int status = op_parse_flags("OPTION...", flags, false, argv, operands);
	if (status >= 0)
		return status;
	if (argc < 2 || *operands->pdata) {
		cli_say("opcontrol takes options and nothing else, such as --start or --status; see opcontrol --help");
		return CLI_ERROR;
	}
	return control.lists_events ? compat_ophelp(1, (char *[]){ *argv, NULL })
				    : carry_out(&control);
}
