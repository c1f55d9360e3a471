#include "cli/report_spans.h"

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "cli/options/width.h"
#include "query/span_choice.h"
#include "render/report.h"
#include "render/spans.h"
#include "text/suggestion.h"

#define DEFAULT_NAMES 25
#define DEFAULT_CALLS 10
#define DEFAULT_CALLS_BELOW_CONTRAST 5
#define DEFAULT_SHARE 0.02

static void print_next(const struct selection *selection, const struct query *query,
		       const struct terminal *terminal)
{
	const char *command = "--spans --slowest 1%";
	if (selection->slowest)
		command = !selection->metric && profile_find_metric(query->profile, "wall")
				  ? "--tree -m wall"
				  : "--tree";
	fputc('\n', terminal->out);
	report_print_suggestion(terminal, suggestion("report %s", command));
}

static void say_caveats(const json_t *spans)
{
	const json_t *caveats = json_object_get(spans, "caveats");
	for (size_t i = 0; i < json_array_size(caveats); i++)
		cli_say("%s", json_string_value(json_array_get(caveats, i)));
}

int report_spans(struct selection *selection, char *const *paths, struct spans_request request)
{
	g_autoptr(GError) error = NULL;
	AUTO(query) query = selection_open(selection, paths, &error);
	if (!query || !span_choice_check(query->profile, &error))
		return cli_fail(error);
	AUTO(span_list) all = query->spans ? NULL : span_list_new(query, NULL, NULL);
	bool is_text = request.format == FORMAT_TEXT;
	bool has_contrast = selection->slowest;
	size_t usual_calls = is_text && has_contrast ? DEFAULT_CALLS_BELOW_CONTRAST : DEFAULT_CALLS;
	g_autoptr(json_t) spans = spans_describe(&(struct spans_report){
		.query = query,
		.list = all ?: query->spans->list,
		.max_names = is_text && !request.shows_all ? DEFAULT_NAMES : SIZE_MAX,
		.max_calls = request.max_calls ?: usual_calls,
		.min_share = request.min_share < 0 ? DEFAULT_SHARE : request.min_share,
		.has_contrast = has_contrast,
	});
	selection_warn(selection);
	if (request.format == FORMAT_JSON) {
		spans_print_json(spans, stdout);
	} else if (request.format == FORMAT_CSV) {
		say_caveats(spans);
		spans_print_csv(spans, has_contrast, stdout);
	} else {
		struct terminal terminal = width_terminal();
		spans_print(spans, request.shows_all, &terminal);
		print_next(selection, query, &terminal);
	}
	return cli_finish_output(CLI_SUCCESS);
}
