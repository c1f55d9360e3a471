#include "cli/report_flame.h"

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "cli/options/width.h"
#include "query/names.h"
#include "render/caveats.h"

int report_flame(struct selection *selection, char *const *paths, enum grouping by,
		 const char *zoom, struct flame_request request)
{
	g_autoptr(GError) error = NULL;
	AUTO(query) query = selection_open(selection, paths, &error);
	if (!query)
		return cli_fail(error);
	AUTO(rows)
	rows = rows_tree(query, by, &(struct row_limits){ .order = ORDER_TOTAL }, &error);
	selection_warn(selection);
	g_autofree bool *roots = rows && zoom ? names_find(rows->groups, zoom, &error) : NULL;
	if (!rows || (zoom && !roots))
		return cli_fail(error);
	request.roots = roots;

	g_autoptr(GPtrArray) caveats = caveats_of_rows(query, rows);
	const struct report report = {
		.query = query, .summary = &rows->summary, .caveats = caveats, .rows = rows
	};
	struct terminal terminal = width_terminal();
	report_print_heading(&report, &terminal);
	flame_print(&report, request, &terminal);
	return cli_finish_output(CLI_SUCCESS);
}
