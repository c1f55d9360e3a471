#include "fleet/survey.h"

#include <inttypes.h>

#include "fleet/clickhouse_tables.h"
#include "fleet/labels.h"
#include "fleet/row_binary.h"
#include "fleet/sums.h"
#include "profile/inferred_facts.h"
#include "text/units.h"
#include "text/wall_clock.h"

#define ONLY_RUN 1
#define MAX_LISTED_VALUES "10"

struct surveyor {
	const struct clickhouse *store;
	struct scope *scope;
	struct profile *profile;
	struct survey *survey;
	uint32_t minutes[2];
	uint64_t profile_count;
	uint64_t host_count;
	uint64_t peak_count;
	int64_t first; /* the times of the samples */
	int64_t last;
	struct table settings; /* of struct shared_setting */
	GError *conflict;
	bool has_gap_rows;
};

struct shared_setting {
	const char *name;
	/* not in the key */
	const char *value;
	bool varies;
};

G_GNUC_PRINTF(5, 6)
static bool ask(struct surveyor *surveyor, void (*take)(struct surveyor *, struct cursor *),
		GError **error, const char *columns, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *sql = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	SCOPED(rows_reply) reply = { 0 };
	if (!clickhouse_select(surveyor->store, (struct clickhouse_select){ columns, sql, NULL },
			       &reply, error))
		return false;
	while (rows_reply_next(&reply))
		take(surveyor, &reply.row);
	return clickhouse_finish(surveyor->store, &reply, error);
}

static void take_minutes(struct surveyor *surveyor, struct cursor *row)
{
	surveyor->minutes[0] = cursor_u32(row);
	surveyor->minutes[1] = sums_clamp_time((int64_t)cursor_u64(row)) / G_TIME_SPAN_SECOND;
}

/* A profile may have begun on any earlier day, so its day is not known from the span. */
static bool find_minutes(struct surveyor *surveyor, GError **error)
{
	g_autofree char *overlap = scope_overlap(surveyor->scope);
	if (!ask(surveyor, take_minutes, error, "earliest, latest",
		 "SELECT toUInt32(min(minute)) AS earliest, max(last_us) AS latest FROM $.profiles WHERE %s",
		 overlap))
		return false;
	scope_set_minutes(surveyor->scope, surveyor->store, surveyor->minutes);
	return true;
}

static void add_metric(struct surveyor *surveyor, struct metric metric)
{
	struct profile *profile = surveyor->profile;
	uint32_t id = profile_find_metric(profile, metric.name);
	const struct metric *known = profile_metric(profile, id);
	if (surveyor->conflict)
		return;
	profile_upgrade_rule(&metric);
	if (id && (known->unit != metric.unit || known->rule != metric.rule))
		error_set(&surveyor->conflict, 0,
			  "metric %s has different units or rules in its profiles", metric.name);
	else if (!id && profile_count(profile, PROFILE_METRICS) > PROFILE_MAX_METRICS)
		error_set(&surveyor->conflict, 0, "its profiles have over %d metrics",
			  PROFILE_MAX_METRICS);
	else
		profile_add_metric(profile, metric);
}

static void take_metrics(struct surveyor *surveyor, struct cursor *row)
{
	g_autoptr(GPtrArray) names = row_take_texts(row, surveyor->profile);
	g_autoptr(GPtrArray) units = row_take_texts_for(row, surveyor->profile, names->len);
	struct cursor rules = row_take_numbers_for(row, sizeof(uint32_t), names->len);
	struct cursor sampled = row_take_numbers_for(row, sizeof(uint32_t), names->len);
	for (size_t i = 0; i < names->len && !row->failed; i++) {
		struct metric metric = { names->pdata[i], units->pdata[i], cursor_u32(&rules),
					 cursor_u32(&sampled) != 0 };
		if (metric.rule < METRIC_RULE_COUNT)
			add_metric(surveyor, metric);
		else
			cursor_fail(row);
	}
}

static void take_settings(struct surveyor *surveyor, uint32_t settings)
{
	struct profile *profile = surveyor->profile;
	for (uint32_t id = settings; id; id = profile_label(profile, id)->next) {
		const struct label *given = profile_label(profile, id);
		surveyor->has_gap_rows |= g_str_equal(given->name, CLICKHOUSE_GAPS_SETTING);
		if (*given->name == '#')
			continue;
		struct shared_setting first = { given->name, .value = given->value };
		struct shared_setting *shared =
			table_row(&surveyor->settings, table_intern(&surveyor->settings, &first));
		/* The widest distance between heap samples bounds the noise of all. */
		if (!g_str_equal(given->name, "sample-bytes"))
			shared->varies |= shared->value != given->value;
		else if (g_ascii_strtoll(given->value, NULL, 10) >
			 g_ascii_strtoll(shared->value, NULL, 10))
			shared->value = given->value;
	}
}

static void take_profiles(struct surveyor *surveyor, struct cursor *row)
{
	struct run *run = &surveyor->survey->run;
	surveyor->profile_count += cursor_u64(row);
	cost_add(&run->duration, (int64_t)cursor_u64(row));
	cost_add(&run->lost_samples, (int64_t)cursor_u64(row));
	cost_add(&run->unsampled_ns, (int64_t)cursor_u64(row));
	surveyor->profile->incomplete |= cursor_u8(row);
	take_metrics(surveyor, row);
	uint32_t settings = row_take_labels(row, surveyor->profile);
	/* Those that do not say may differ from those that do. */
	if (!profile_find_label(surveyor->profile, settings, MACHINE_SETTING))
		settings = profile_add_label(
			surveyor->profile,
			(struct label){ .name = MACHINE_SETTING, .next = settings });
	take_settings(surveyor, settings);
	g_autoptr(GPtrArray) notes = row_take_texts(row, surveyor->profile);
	if (notes->len &&
	    !profile_find_label(surveyor->profile, settings, CLICKHOUSE_REMARKS_SETTING))
		run->traits &= ~RUN_STATES_GAPS;
	for (size_t i = 0; i < notes->len; i++)
		profile_add_note(surveyor->profile, (struct note){ notes->pdata[i], ONLY_RUN });
}

/* The most common kind of profile comes first, and so gives the default metric. */
static bool read_profiles(struct surveyor *surveyor, GError **error)
{
#define KIND "metrics, units, rules, sampled, setting_names, setting_values, notes"
	const struct load_span *span = &surveyor->scope->span;
	return ask(
		surveyor, take_profiles, error, "runs, recorded, dropped, unseen, damaged, " KIND,
		"SELECT count() AS runs, sum(least(last_us + 1, toInt64(%" PRId64
		")) - greatest(first_us, toInt64(%" PRId64 "))) AS recorded, "
		"sum(lost) AS dropped, sum(unsampled_ns) AS unseen, max(incomplete) AS damaged, " KIND
		" FROM $.profiles FINAL WHERE %s GROUP BY " KIND " ORDER BY runs DESC, metrics",
		span->until ?: INT64_MAX, span->since, surveyor->scope->profiles);
}

static void take_slices(struct surveyor *surveyor, struct cursor *row)
{
	surveyor->survey->has_counts = cursor_u8(row);
	surveyor->peak_count = cursor_u64(row);
	surveyor->first = (int64_t)cursor_u64(row);
	surveyor->last = (int64_t)cursor_u64(row);
}

static bool read_slices(struct surveyor *surveyor, GError **error)
{
	return ask(surveyor, take_slices, error, "counts, processes, earliest, latest",
		   "SELECT max(has(metrics, '" CLICKHOUSE_COUNT_METRIC "')) AS counts, "
		   "sum(peaks) AS processes, "
		   "minIf(first_us, peaks = 0) AS earliest, maxIf(last_us, peaks = 0) AS latest "
		   "FROM $.samples PREWHERE %s",
		   surveyor->scope->samples);
}

static void take_replay(struct surveyor *surveyor, struct cursor *row)
{
	struct survey *survey = surveyor->survey;
	if (survey->replay_count < SURVEY_MAX_REPLAYS)
		survey->replays[survey->replay_count++] = cursor_u64(row);
	else
		cursor_fail(row);
}

static bool find_replays(struct surveyor *surveyor, GError **error)
{
	return ask(surveyor, take_replay, error, "push",
		   "SELECT push FROM $.samples PREWHERE %s GROUP BY push "
		   "HAVING count() != uniqExact(slice) LIMIT %d",
		   surveyor->scope->samples, SURVEY_MAX_REPLAYS);
}

static void take_label(struct surveyor *surveyor, struct cursor *row)
{
	const char *key = row_take_text(row, surveyor->profile);
	uint64_t count = cursor_u64(row);
	g_autoptr(GPtrArray) values = row_take_texts(row, surveyor->profile);
	g_autoptr(GString) list = g_string_new(NULL);
	for (size_t i = 0; i < values->len; i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "", (char *)values->pdata[i]);
	if (count > values->len)
		g_string_append_printf(list, " and %s more",
				       units_count((int64_t)(count - values->len)).text);
	g_autofree char *name = g_strconcat(SURVEY_LABEL_PREFIX, key, NULL);
	profile_add_setting(surveyor->profile, (struct setting){ name, list->str, ONLY_RUN });
	if (g_str_equal(key, LABEL_HOST))
		surveyor->host_count = count;
}

static bool read_labels(struct surveyor *surveyor, GError **error)
{
	return ask(surveyor, take_label, error, "label, variety, examples",
		   "SELECT label, uniqExact(given) AS variety, "
		   "arraySlice(arraySort(groupUniqArray(given)), 1, " MAX_LISTED_VALUES
		   ") AS examples FROM $.samples ARRAY JOIN label_names AS label, "
		   "label_values AS given PREWHERE %s GROUP BY label ORDER BY label",
		   surveyor->scope->samples);
}

G_GNUC_PRINTF(2, 3) static void add_note(struct profile *profile, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	profile_add_note(profile, (struct note){ text, ONLY_RUN });
}

static const char *first_metric_with(const struct profile *profile, enum metric_rule rule)
{
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		if (profile_metric(profile, id)->rule == rule)
			return profile_metric(profile, id)->name;
	}
	return NULL;
}

static void add_caveats(const struct surveyor *surveyor, const char *period)
{
	struct profile *profile = surveyor->profile;
	const struct load_span *span = &surveyor->scope->span;
	const char *level = first_metric_with(profile, METRIC_LEVEL);
	if (surveyor->last &&
	    (surveyor->first < span->since || (span->until && surveyor->last >= span->until)))
		add_note(profile, "The store keeps whole minutes, so this covers %s.", period);
	if (level && span->since)
		add_note(profile, "A level, such as %s, is its growth within the time range.",
			 level);
	if (surveyor->peak_count > 1)
		add_note(
			profile,
			"Peaks add up those of %s processes, each at its own moment; processes of one name are shown as one.",
			units_count((int64_t)surveyor->peak_count).text);
	if (profile->incomplete)
		profile_warn(profile, "some profiles in %s were damaged or unfinished when pushed",
			     surveyor->store->address->name);
}

static void add_count(GString *command, struct profile *profile, const char *plural, uint64_t count)
{
	struct number_text number = units_count((int64_t)count);
	profile_add_setting(profile, (struct setting){ plural, number.text, ONLY_RUN });
	g_string_append_printf(command, "%s %.*s", number.text, (int)strlen(plural) - (count == 1),
			       plural);
}

static void describe(struct surveyor *surveyor)
{
	struct profile *profile = surveyor->profile;
	table_for_each(id, &surveyor->settings) {
		const struct shared_setting *shared = table_row(&surveyor->settings, id);
		if (!shared->varies)
			profile_add_setting(
				profile, (struct setting){ shared->name, shared->value, ONLY_RUN });
	}
	g_autofree char *first = wall_clock_format(surveyor->first, false);
	g_autofree char *last = wall_clock_format(surveyor->last, false);
	size_t same_date = strncmp(first, last, strlen("YYYY-MM-DD ")) ? 0 : strlen("YYYY-MM-DD ");
	g_autofree char *period = g_strdup_printf("%s to %s", first, last + same_date);
	add_caveats(surveyor, period);

	g_autoptr(GString) command = g_string_new(NULL);
	add_count(command, profile, SURVEY_PROFILES_SETTING, surveyor->profile_count);
	add_count(g_string_append(command, " of "), profile, SURVEY_HOSTS_SETTING,
		  surveyor->host_count);
	if (surveyor->last)
		g_string_append_printf(command, ", %s", period);
	struct run *run = &surveyor->survey->run;
	run->command = profile_string(profile, command->str);
	run->start_ns = surveyor->last ? sums_clamp_time(surveyor->first) * 1000 : 0;
}

static bool check_findings(const struct surveyor *surveyor, GError **error)
{
	const struct scope *scope = surveyor->scope;
	if (surveyor->conflict)
		return error_set(error, 0, "%s; choose among them, as with --label engine=record",
				 surveyor->conflict->message);
	if (surveyor->has_gap_rows && !surveyor->store->has_gaps)
		return error_set(
			error, 0,
			"some profiles have gaps, and the table gaps is missing or hidden from this user");
	return surveyor->profile_count ||
	       error_set(error, 0, "it holds no profile%s%s",
			 scope->span.since || scope->span.until ? " of that time" : "",
			 scope->labels
				 ? " with those labels; tally info on the same URL lists the labels"
				 : "");
}

bool survey_take(const struct clickhouse *store, struct scope *scope, struct profile *profile,
		 struct survey *survey, GError **error)
{
	*survey = (struct survey){ .run = { .id = store->address->name,
					    .engine = "clickhouse",
					    .flags = RUN_FINISHED,
					    .traits = RUN_STATES_GAPS | RUN_SUMS_HOSTS } };
	struct surveyor surveyor = { store, scope, profile, .survey = survey };
	table_init(&surveyor.settings, sizeof(struct shared_setting),
		   offsetof(struct shared_setting, value));
	bool is_taken = find_minutes(&surveyor, error) && read_profiles(&surveyor, error) &&
			check_findings(&surveyor, error) && read_slices(&surveyor, error) &&
			find_replays(&surveyor, error) && read_labels(&surveyor, error);
	if (is_taken)
		describe(&surveyor);
	table_deinit(&surveyor.settings);
	g_clear_error(&surveyor.conflict);
	return is_taken;
}
