#include "cli/options/limits.h"

#include "cli/options/selection.h"

void limit_options_deinit(struct limit_options *options)
{
	g_free(options->sort);
	g_free(options->count);
	g_free(options->min_share);
	g_free(options->cumulative);
}

bool limit_options_parse(const struct limit_options *options, const char *const *orders,
			 enum row_order usual, struct row_limits *limits, GError **error)
{
	int order = cli_parse_choice("--sort", options->sort ?: orders[usual], orders, error);
	if (order < 0 || !cli_parse_count("-n", options->count, &limits->max_count, error) ||
	    !cli_parse_share("--min-share", options->min_share, &limits->min_share, error) ||
	    !cli_parse_share("--cumulative", options->cumulative, &limits->cumulative, error))
		return false;
	limits->order = order;
	return (limits->min_share <= 1 && limits->cumulative <= 1) ||
	       error_set(error, 0, "cannot use a share above 100%%");
}
