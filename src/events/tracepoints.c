#include "events/tracepoints.h"

#include <string.h>
#include <unistd.h>

#include "os/advice.h"

static const char *const folders[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

static char *read_file(const char *name)
{
	char *text = NULL;
	for (size_t i = 0; !text && i < G_N_ELEMENTS(folders); i++) {
		g_autofree char *path = g_build_filename(folders[i], name, NULL);
		g_file_get_contents(path, &text, NULL, NULL);
	}
	return text;
}

bool tracepoints_find(const char *name, struct event_encoding *encoding)
{
	g_autofree char *path = g_strdelimit(g_strconcat("events/", name, "/id", NULL), ":", '/');
	g_autofree char *id = strchr(name, ':') ? read_file(path) : NULL;
	*encoding = (struct event_encoding){ EVENT_KIND_TRACEPOINT,
					     PERF_TYPE_TRACEPOINT,
					     { g_ascii_strtoull(id ?: "", NULL, 10) } };
	return id;
}

void tracepoints_list(struct catalog *catalog)
{
	g_autofree char *text = read_file("available_events");
	for (char *rest = text, *name; (name = strsep(&rest, "\n")) && *name;)
		catalog_add(catalog, (struct catalog_entry){ name, .description = "",
							     EVENT_KIND_TRACEPOINT });
}

const char *tracepoints_obstacle(void)
{
	g_autofree char *header = read_file("events/header_page");
	if (header)
		return NULL;
	return geteuid() ? ADVICE_TRACEPOINTS : "those need tracefs; " ADVICE_TRACEFS;
}
