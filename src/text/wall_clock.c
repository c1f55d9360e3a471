#include "text/wall_clock.h"

#include <glib.h>
#include <string.h>

#include "text/quantity.h"

#define MAX_SECONDS 9e9 /* still fits as nanoseconds */

static int64_t first_asked;

static int64_t now(void)
{
	return first_asked = first_asked ?: g_get_real_time();
}

void wall_clock_renew(void)
{
	first_asked = 0;
}

static bool matches(const char *pattern, const char *text)
{
	return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool parse_date(const char *text, int64_t *time)
{
	const char *rest = matches("^[-0-9]{10}$", text)		 ? "T00:00:00"
			   : matches("^[-0-9]{10}.\\d\\d:\\d\\d$", text) ? ":00"
									 : "";
	g_autofree char *whole = g_strconcat(text, rest, NULL);
	g_autoptr(GTimeZone) zone = g_time_zone_new_local();
	g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(whole, zone);
	if (date)
		*time = g_date_time_to_unix(date) * G_TIME_SPAN_SECOND +
			g_date_time_get_microsecond(date);
	return date;
}

static bool parse_time_of_day(const char *text, int64_t day, int64_t *time)
{
	g_autofree char *date = wall_clock_format(day, false);
	g_autofree char *whole =
		g_strdup_printf("%.10s %s%s", date, text[1] == ':' ? "0" : "", text);
	return parse_date(whole, time);
}

static bool parse_age(const char *text, int64_t *time)
{
	g_autofree char *bare = g_strdup(text + (*text == '-'));
	if (g_str_has_suffix(bare, " ago"))
		bare[strlen(bare) - strlen(" ago")] = '\0';
	int64_t age = 0;
	if (!g_str_equal(text, "now") && !quantity_parse_duration(bare, &age))
		return false;
	*time = now() - age;
	return true;
}

static bool is_time_of_day(const char *text)
{
	return matches("^\\d\\d?:\\d\\d", text);
}

/* No age is as long as the time since the epoch. */
static bool parse_seconds(const char *text, int64_t *time)
{
	if (!matches("^(@\\d+|\\d{10})(\\.\\d+)?$", text))
		return false;
	double seconds = g_ascii_strtod(text + (*text == '@'), NULL);
	*time = (int64_t)(MIN(seconds, MAX_SECONDS) * 1e6 + 0.5);
	return true;
}

/* The latest that is not after `limit`. */
static bool parse_time_up_to(const char *text, int64_t limit, int64_t *time)
{
	return parse_time_of_day(text, limit, time) &&
	       (*time <= limit || parse_time_of_day(text, limit - G_TIME_SPAN_DAY, time));
}

bool wall_clock_parse(const char *text, int64_t *time)
{
	if (is_time_of_day(text))
		return parse_time_up_to(text, now(), time);
	return parse_seconds(text, time) || parse_age(text, time) || parse_date(text, time);
}

bool wall_clock_parse_near(const char *text, int64_t near, int64_t *time)
{
	if (is_time_of_day(text))
		return parse_time_up_to(text, near + G_TIME_SPAN_DAY / 2, time);
	return parse_seconds(text, time) || parse_date(text, time);
}

char *wall_clock_format(int64_t time, bool is_exact)
{
	g_autoptr(GDateTime) date =
		g_date_time_new_from_unix_local(MAX(time, 0) / G_TIME_SPAN_SECOND);
	g_autofree char *text =
		date ? g_date_time_format(date, "%F %T") : g_strdup("the far future");
	return is_exact ? g_strdup_printf("%s.%03d", text, (int)(MAX(time, 0) / 1000 % 1000))
			: g_steal_pointer(&text);
}
