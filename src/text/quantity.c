#include "text/quantity.h"

#include <glib.h>
#include <string.h>

bool quantity_parse_duration(const char *text, int64_t *microseconds)
{
	static const struct {
		const char *suffix;
		double microseconds;
	} units[] = {
		{ "us", 1 },  { "ms", 1e3 },  { "s", 1e6 },   { "", 1e6 },
		{ "m", 6e7 }, { "min", 6e7 }, { "h", 3.6e9 }, { "d", 8.64e10 },
	};
	const double limit = 1e15; /* 31 years, which still fits as nanoseconds */

	char *suffix;
	double number = g_ascii_strtod(text, &suffix);
	for (size_t i = 0; suffix != text && i < G_N_ELEMENTS(units); i++) {
		double value = number * units[i].microseconds;
		if (g_str_equal(suffix, units[i].suffix) && value >= 0 && value < limit) {
			*microseconds = (int64_t)(value + 0.5);
			return true;
		}
	}
	return false;
}

bool quantity_parse_size(const char *text, int64_t *bytes)
{
	static const char prefixes[] = "KMGT";
	char *suffix;
	double number = g_ascii_strtod(text, &suffix);
	const char *prefix = *suffix ? strchr(prefixes, g_ascii_toupper(*suffix)) : NULL;
	if (prefix)
		number *= (double)(INT64_C(1) << 10 * (prefix - prefixes + 1));
	const char *rest = prefix ? suffix + 1 + (g_ascii_tolower(suffix[1]) == 'i') : suffix;
	if (suffix == text || (*rest && g_ascii_strcasecmp(rest, "B")) ||
	    !(number >= 0 && number < 1e18))
		return false;
	*bytes = (int64_t)number;
	return true;
}

GArray *quantity_parse_ranges(const char *list, uint32_t maximum)
{
	g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct number_range));
	g_auto(GStrv) items = g_strsplit(list, ",", -1);
	for (char **item = items; *item; item++) {
		g_auto(GStrv) ends = g_strsplit(g_strstrip(*item), "-", 2);
		guint64 first, last;
		if (!*ends || !g_ascii_string_to_unsigned(ends[0], 10, 0, maximum, &first, NULL) ||
		    !g_ascii_string_to_unsigned(ends[1] ?: ends[0], 10, first, maximum, &last,
						NULL))
			return NULL;
		g_array_append_vals(ranges, &(struct number_range){ first, last }, 1);
	}
	return ranges->len ? g_steal_pointer(&ranges) : NULL;
}
