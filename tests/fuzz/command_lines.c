/* A command line, as a process or an imported file gives it. */
#include <string.h>

#include "profile/secrets.h"
#include "query/titles.h"
#include "recording/tasks.h"
#include "targets.h"

#define SECRET "ZqSecretZq"

static bool run(GBytes *input)
{
	g_autofree char *text = fuzz_text(input);
	if (strstr(text, SECRET))
		return false;
	/* No word before it can keep a secret from being masked. */
	g_autofree char *stored = tasks_quote_command((char *[]){ text, "--token=" SECRET, NULL });
	g_assert_null(strstr(stored, SECRET));

	AUTO(profile) profile = profile_new();
	profile_add_process(profile, (struct process){ .name = "a b", .command = text });
	profile_add_process(profile, (struct process){ .command = stored });
	profile_add_run(profile, (struct run){ .command = text });
	const char *titles[] = { title_of_process(profile, 1), title_of_process(profile, 2) };
	g_strfreev(titles_shorten(titles, G_N_ELEMENTS(titles), strlen(text) % TITLE_USUAL_WIDTH));
	g_free(title_gist(text));
	profile_hide_arguments(profile);
	return true;
}

static void add_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, "A_TOKEN=a mysql -pb --password 'c d' db://e:f@g/?api_key=h&i=j");
	seeds_add_text(seeds,
		       "sh -c 'curl -u a:b -H \"Authorization: Bearer c\" | sshpass -p d e'");
	seeds_add_text(seeds, "'./a b' '{\"secret\": \"c\"}' d:e@tcp(f) 'Server=g;Pwd=h'");
}

const struct fuzz_target fuzz_command_line = { .name = "command_line",
					       .run = run,
					       .add_seeds = add_seeds };
