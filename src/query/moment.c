#include "query/moment.h"

#include "profile/series.h"
#include "text/suggestion.h"
#include "text/wall_clock.h"

#define MAX_LISTED_MARKS 8

static GArray *marks_named(const struct profile *profile, const char *name,
			   const bool *kept_threads)
{
	g_autofree bool *kept = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	table_for_each(id, &profile->tables[PROFILE_THREADS])
		kept[profile_thread(profile, id)->process] |= kept_threads && kept_threads[id];

	g_autoptr(GArray) all = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) preferred = g_array_new(false, false, sizeof(uint32_t));
	table_for_each(id, &profile->tables[PROFILE_MARKS]) {
		const struct mark *mark = profile_mark(profile, id);
		if (!g_str_equal(mark->name, name))
			continue;
		g_array_append_val(all, id);
		if (kept[mark->process])
			g_array_append_val(preferred, id);
	}
	return g_array_ref(preferred->len ? preferred : all);
}

static bool check_one_time(const struct profile *profile, const GArray *marks, GError **error)
{
	const uint32_t *ids = (const uint32_t *)marks->data;
	const struct mark *first = profile_mark(profile, ids[0]);
	g_autoptr(GString) numbers = g_string_new(NULL);
	bool same = true;
	for (size_t i = 0; i < marks->len; i++) {
		same &= profile_mark(profile, ids[i])->time == first->time;
		if (i < MAX_LISTED_MARKS)
			g_string_append_printf(numbers, "%s%u", i ? ", " : "", ids[i]);
	}
	return same || error_set(error, 0, "%u marks are named %s; give the number of one: %s%s",
				 marks->len, first->name, numbers->str,
				 marks->len > MAX_LISTED_MARKS ? ", …" : "");
}

static bool refuse_unknown(const struct profile *profile, const char *text, GError **error)
{
	uint32_t count = profile_count(profile, PROFILE_MARKS) - 1;
	if (!count)
		return error_set(
			error, 0,
			"%s is not a time such as 1.5s or 14:30:15.25, and the profile has no marks",
			text);
	g_autoptr(GString) known = g_string_new(NULL);
	for (uint32_t id = 1; id <= MIN(count, MAX_LISTED_MARKS); id++) {
		const char *name = profile_mark(profile, id)->name;
		g_string_append_printf(known, "%s%u%s%s", id > 1 ? ", " : "", id, *name ? " " : "",
				       name);
	}
	if (count > MAX_LISTED_MARKS)
		g_string_append_printf(known, " and more%s", suggestion_for_the_rest());
	return error_set(error, 0, "%s is neither a time such as 1.5s nor a mark; the marks are %s",
			 text, known->str);
}

/* Leaves `mark` 0 if the moment is a time. */
static bool find_mark(const struct moment *moment, const struct profile *profile,
		      const bool *kept_threads, uint32_t *mark, GError **error)
{
	g_autoptr(GArray) named = marks_named(profile, moment->text, kept_threads);
	if (named->len) {
		*mark = g_array_index(named, uint32_t, 0);
		return check_one_time(profile, named, error);
	}
	/* A bare number is seconds only where it cannot be meant as a mark. */
	uint32_t count = profile_count(profile, PROFILE_MARKS) - 1;
	guint64 number;
	if (g_ascii_string_to_unsigned(moment->text, 10, 1, G_MAXUINT64, &number, NULL) &&
	    (count || moment->inclusive)) {
		*mark = number <= count ? number : 0;
		return *mark || refuse_unknown(profile, moment->text, error);
	}
	return moment->is_time || refuse_unknown(profile, moment->text, error);
}

static bool has_series(const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		if (g_str_equal(profile_setting(profile, id)->name, SERIES_SETTING))
			return true;
	}
	return false;
}

static bool resolve_on_calendar(const char *text, const struct profile *profile, int64_t *bound,
				GError **error)
{
	if (!series_of(profile))
		return error_set(
			error, 0,
			"cannot use the time %s: a daemon's data is merged with other runs, whose clocks start apart; give one folder",
			text);
	if (!wall_clock_parse(text, bound))
		return error_set(
			error, 0,
			"cannot use the time %s for a daemon's data: expected " WALL_CLOCK_EXAMPLES,
			text);
	*bound -= profile_first_run(profile)->start_ns / 1000;
	return true;
}

/* A mark may be called anything, and a bare number is seconds unless it has ten digits. */
static bool is_clock_time(const char *text, const struct profile *profile, int64_t *time)
{
	g_autoptr(GArray) named = marks_named(profile, text, NULL);
	const struct run *run = profile_first_run(profile);
	return !named->len &&
	       wall_clock_parse_near(
		       text, run->start_ns / 1000 + CLAMP(run->duration, 0, G_TIME_SPAN_DAY) / 2,
		       time);
}

static bool resolve_in_run(const struct moment *moment, const struct profile *profile, int64_t time,
			   int64_t *bound, GError **error)
{
	int64_t start_ns = profile_first_run(profile)->start_ns;
	if (profile_count(profile, PROFILE_RUNS) > 2)
		return error_set(
			error, 0,
			"cannot use the time %s in merged profiles, whose clocks start apart; give one file",
			moment->text);
	if (start_ns <= 0)
		return error_set(
			error, 0,
			"cannot use the time %s: the profile does not say when it began; give a time since its start, such as 1.5s",
			moment->text);
	*bound = time - start_ns / 1000 + moment->inclusive;
	return true;
}

bool moment_resolve(const struct moment *moment, const struct profile *profile,
		    const bool *kept_threads, int64_t *bound, uint32_t *mark, GError **error)
{
	if (!moment->text)
		return true;
	if (has_series(profile))
		return resolve_on_calendar(moment->text, profile, bound, error);
	int64_t time;
	if (is_clock_time(moment->text, profile, &time))
		return resolve_in_run(moment, profile, time, bound, error);
	if (!find_mark(moment, profile, kept_threads, mark, error))
		return false;
	if (*mark && profile_count(profile, PROFILE_RUNS) > 2)
		return error_set(
			error, 0,
			"cannot use mark %s in merged profiles: it is a moment of one run; give only its file",
			moment->text);
	*bound = *mark ? MIN(profile_mark(profile, *mark)->time, INT64_MAX - 2) + 1
		       : moment->time + moment->inclusive;
	return true;
}
