#include "count/launcher.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "injected/translator/layout.h"
#include "link/agents.h"
#include "link/suitability.h"
#include "os/embedded_file.h"

static char **environment_for(const struct link *link, const char *path)
{
	GPtrArray *variables = g_ptr_array_new();
	for (char **variable = environ; *variable; variable++) {
		char *copy = g_strdup(*variable);
		if (g_str_has_prefix(copy, "LD_"))
			*copy = HIDDEN_LOADER_LETTER;
		g_ptr_array_add(variables, copy);
	}
	g_autofree char *heritage = link_describe(link);
	g_ptr_array_add(variables, g_strdup_printf(TRANSLATOR_VARIABLE "%s -:%s", heritage, path));
	g_ptr_array_add(variables, NULL);
	return (char **)g_ptr_array_free(variables, false);
}

bool launcher_prepare(struct engine *engine, const struct link *link, const char *program,
		      GError **error)
{
	/* Without a launcher, the command's own exec fails, and says why. */
	g_autofree char *found = g_find_program_in_path(program);
	if (!found)
		return true;
	const char *obstacle = agents_are_inherited() ? "another recorder's agent is preloaded"
						      : suitability_for_translation(found);
	if (obstacle)
		return error_set(error, 0, "cannot count %s: %s", program, obstacle);
	engine->launcher = embedded_file_provide(&link->code, error);
	engine->variables = environment_for(link, strchr(program, '/') ? program : found);
	return engine->launcher;
}
