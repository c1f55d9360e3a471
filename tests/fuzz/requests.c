/*
 * Targets for what steers a recorder: requests on its sockets, the daemon's settings, and the
 * events, quantities and times in them. Requests are only parsed, never carried out.
 */
#include <string.h>
#include <unistd.h>

#include "daemon/settings.h"
#include "os/control.h"
#include "targets.h"
#include "text/quantity.h"
#include "text/wall_clock.h"

/* `tally ctl set` quotes what it has parsed, and the daemon must read the same from that. */
static void check_round_trip(const struct settings *settings)
{
	g_autofree char *quoted = settings_quote(settings);
	g_auto(GStrv) words = NULL;
	if (!*quoted)
		return;
	g_assert_true(g_shell_parse_argv(quoted, NULL, &words, NULL));
	SCOPED(settings) again = { 0 };
	g_assert_true(settings_put_words(&again, words, NULL));
	g_autofree char *quoted_again = settings_quote(&again);
	g_assert_cmpstr(quoted, ==, quoted_again);
}

static bool understand_moments_and_sizes(const char *text)
{
	int64_t number = 0;
	if (wall_clock_parse(text, &number)) {
		g_free(wall_clock_format(number, true));
		return true;
	}
	if (quantity_parse_duration(text, &number) || quantity_parse_size(text, &number)) {
		g_assert_cmpint(number, >=, 0);
		return true;
	}
	g_autoptr(GArray) ranges = quantity_parse_ranges(text, UINT32_MAX);
	return ranges;
}

static bool run_settings(GBytes *input)
{
	g_autofree char *text = fuzz_text(input);
	if (understand_moments_and_sizes(text))
		return true;
	SCOPED(settings) settings = { 0 };
	g_autoptr(GError) error = NULL;
	bool is_parsed = settings_parse(&settings, g_bytes_get_data(input, NULL),
					g_bytes_get_size(input), "input", &error);
	g_assert_true(is_parsed == !error);
	if (!is_parsed)
		return false;
	check_round_trip(&settings);
	SCOPED(plan) plan;
	if (!plan_init(&plan, &settings, NULL))
		return false;
	g_assert_cmpint(plan.rotation, >, 0);
	g_assert_cmpint(plan.max_age, >=, 0);
	return true;
}

static void add_settings_seeds(GPtrArray *seeds)
{
	static const char *const texts[] = {
		"\xef\xbb\xbf# comment\r\noutput = 'a b'\nfrequency=99 # more\ncpu = 0\npgrp = 7\n",
		"image = lib*\nimage = ./a\ntag = \"x\"\ndebug-dir = d\nbuffer-size = 4M\ncgroup =\n",
		"rotate = 1.5m\nmax-age = 7d\nmax-size = 64MiB\n",
		"event = cycles:upp@1000,r0x1c2,page-faults:k\ne = L1-dcache-load-misses\n",
		"event = software/config=2,config1=0x10/u\n",
		"2026-03-01 14:30:15",
		"2026-03-01T14:30:15.5+01:00",
		"14:30",
		"@1700000000",
		"512K",
		"0,4-7",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		seeds_add_text(seeds, texts[i]);
}

const struct fuzz_target fuzz_settings = { "settings", run_settings, add_settings_seeds };

static char *parse_request(void *context, const char *verb, const char *argument, GError **error)
{
	if (!g_str_equal(verb, "set"))
		return g_strconcat(verb, argument, NULL);
	g_auto(GStrv) words = NULL;
	SCOPED(settings) settings = { 0 };
	if (!g_shell_parse_argv(argument, NULL, &words, error) ||
	    !settings_put_words(&settings, words, error))
		return NULL;
	check_round_trip(&settings);
	return settings_quote(&settings);
}

/* Both sockets are this process's own. Every request gets exactly one reply. */
static bool run_control(GBytes *input)
{
	int server = local_socket_open(NULL), client = local_socket_open(NULL);
	struct local_peer peer = { .address_size = sizeof(peer.address) };
	g_assert_no_errno(
		getsockname(server, (struct sockaddr *)&peer.address, &peer.address_size));
	g_assert_true(local_socket_send(client, &peer, g_bytes_get_data(input, NULL),
					MIN(g_bytes_get_size(input), CONTROL_MAX_MESSAGE + 1), NULL,
					0));
	control_serve(server, parse_request, NULL);

	char reply[CONTROL_MAX_MESSAGE + 1];
	ssize_t size = local_socket_receive(client, reply, CONTROL_MAX_MESSAGE, &peer);
	g_assert_cmpint(size, >, 0);
	reply[size] = '\0';
	bool is_obeyed = g_str_has_prefix(reply, "ok ");
	g_assert_true(is_obeyed || g_str_has_prefix(reply, "error "));
	g_assert_cmpint(local_socket_receive(client, reply, CONTROL_MAX_MESSAGE, &peer), <, 0);
	close(server);
	close(client);
	return is_obeyed;
}

static void add_control_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, "status");
	seeds_add_text(seeds, "mark warmed up");
	seeds_add_text(seeds, "set frequency='99' --event page-faults -C 0 tag=\"a b\" image=");
}

const struct fuzz_target fuzz_control = { "control", run_control, add_control_seeds };
