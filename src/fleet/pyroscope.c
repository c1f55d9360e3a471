#include "fleet/pyroscope.h"

#include <inttypes.h>

#include "fleet/labels.h"
#include "formats/pprof/export.h"
#include "profile/gaps.h"
#include "text/json.h"
#include "text/wall_clock.h"

/* The server's defaults. A profile may have 4 MiB, but its rate limiter passes no burst over 2. */
#define MAX_SIZE ((2 << 20) - (64 << 10))
#define MAX_SAMPLES 16000
#define MAX_FRAMES 1000
#define MAX_TEXT_LENGTH 65535
#define MAX_VALUE_LENGTH 2048
#define MAX_LEAD (10 * G_TIME_SPAN_MINUTE)
#define MAX_RECEIPT_SIZE (64 << 10)

#define GAPS_LABEL "tally_gaps"
#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

/*
 * The server names a profile's type after its first metrics, so unlike ones go in separate
 * requests. These get the names under which its other clients send them.
 */
static const struct known_metric {
	const char *ours;
	const char *theirs;
	const char *period_type;
	const char *period_unit;
} known_metrics[] = {
	{ "cpu", "cpu", "cpu", "nanoseconds" },
	{ "samples", "samples", "cpu", "nanoseconds" },
	{ "alloc-count", "alloc_objects", "space", "bytes" },
	{ "alloc-bytes", "alloc_space", "space", "bytes" },
	{ "live-count", "inuse_objects", "space", "bytes" },
	{ "live-bytes", "inuse_space", "space", "bytes" },
};

struct delivery {
	struct pyroscope *store;
	const struct sums *sums;
	GArray *keys; /* of its requests */
	size_t sent;
	/* What is being sent. */
	const struct slice *slice;
	struct pprof_excerpt excerpt;
	size_t part_count;
};

/* The first code counts, since a refusal goes on to repeat labels, which may hold any words. */
static bool names_invalid_argument(const char *message)
{
	g_autoptr(GRegex) codes = g_regex_new(
		"\\b(invalid_argument|resource_exhausted|unavailable|deadline_exceeded|internal|unknown|"
		"canceled|aborted|not_found|failed_precondition|permission_denied|unauthenticated):",
		G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_regex_match(codes, message, 0, &match);
	g_autofree char *first = g_match_info_fetch(match, 1);
	return !g_strcmp0(first, "invalid_argument");
}

/* The server answers 422 for whatever fails behind /ingest, and only the text tells what it was. */
static enum failure explain(long status, GString *text, enum failure usual)
{
	g_autoptr(json_t) reply = json_loadb(text->str, text->len, 0, NULL);
	const char *code = json_string_value(json_object_get(reply, "code"));
	const char *message = json_string_value(json_object_get(reply, "message"));
	if (message)
		g_string_assign(text, message);
	if (usual == FAILURE_OF_FILE &&
	    (!g_strcmp0(code, "invalid_argument") || names_invalid_argument(text->str)))
		return FAILURE_OF_FILE;
	if (strstr(text->str, "no org id")) {
		g_string_append(text, "; add ?tenant=ID");
		return FAILURE_OF_SETUP;
	}
	if (usual != FAILURE_OF_FILE)
		return usual;
	return status == 422 ? FAILURE_PASSING : FAILURE_UNEXPLAINED;
}

/* Pyroscope says nothing when it takes a profile, so a page is a proxy's or a portal's. */
static bool check_receipt(const struct pyroscope *store, GBytes *reply, GError **error)
{
	g_autofree char *text = g_strndup(g_bytes_get_data(reply, NULL), g_bytes_get_size(reply));
	return !g_bytes_get_size(reply) || g_str_equal(g_strstrip(text), "{}") ||
	       error_set(
		       error, FAILURE_PASSING,
		       "the reply of %s is not Pyroscope's; check the URL, and any proxy or login page before it",
		       http_server_name(store->http));
}

/* The syntax of a name has no escapes, and drops spaces at the ends of a value. */
static void append_value(GString *name, const char *value)
{
	size_t limit = name->len + MAX_VALUE_LENGTH - strlen("%XX");
	for (const char *at = value; *at && name->len < limit;) {
		bool is_at_end = at == value || !at[1];
		gunichar c = g_utf8_get_char_validated(at, -1);
		if (!g_unichar_validate(c) || g_unichar_iscntrl(c) || strchr("%,{}", *at) ||
		    (g_unichar_isspace(c) && (is_at_end || c != ' '))) {
			g_string_append_printf(name, "%%%02X", (guchar)*at++);
		} else {
			g_string_append_unichar(name, c);
			at = g_utf8_next_char(at);
		}
	}
}

/* Of all that a profile holds, Pyroscope shows only its labels beside its costs. */
static void append_gaps(GString *name, const struct sums *sums, uint32_t run)
{
	uint32_t kinds = sums->runs[run].gap_kinds;
	const char *separator =
		g_str_has_suffix(name->str, "{") ? GAPS_LABEL "=" : "," GAPS_LABEL "=";
	for (size_t kind = 0; kind < GAP_KIND_COUNT; kind++) {
		if (!(kinds & 1U << kind))
			continue;
		g_string_append_printf(name, "%s%s", separator, gap_kind_name(kind));
		separator = " ";
	}
}

static char *name_series(const struct sums *sums, const struct slice *slice)
{
	const struct profile *profile = sums->profile;
	uint32_t labels = slice->labels;
	g_autofree char *service =
		g_strdup(profile_find_label(profile, labels, LABEL_SERVICE) ?: "unknown");
	GString *name = g_string_new(g_strcanon(service, NAME_CHARACTERS "-.", '_'));
	const char *separator = "";
	g_string_append_c(name, '{');
	for (const struct label *label; labels; labels = label->next) {
		label = profile_label(profile, labels);
		g_string_append_printf(name, "%s%s=", separator, label->name);
		append_value(name, label->value);
		separator = ",";
	}
	if (!profile_find_label(profile, slice->labels, GAPS_LABEL))
		append_gaps(name, sums, slice->run);
	return g_string_free(g_string_append_c(name, '}'), false);
}

static bool post(struct delivery *delivery, GBytes *pprof, GError **error)
{
	const struct summed_run *run = &delivery->sums->runs[delivery->slice->run];
	g_autofree char *name = name_series(delivery->sums, delivery->slice);
	g_autofree char *escaped = g_uri_escape_string(name, NULL, false);
	g_autofree char *target = g_strdup_printf(
		"/ingest?name=%s&from=%" PRId64 "&until=%" PRId64 "&format=pprof&spyName=tally",
		escaped, run->first / G_TIME_SPAN_SECOND, run->last / G_TIME_SPAN_SECOND + 1);
	g_autoptr(GBytes) packed =
		http_gzip(g_bytes_get_data(pprof, NULL), g_bytes_get_size(pprof));
	struct http_request request = { target, .max_reply = MAX_RECEIPT_SIZE, .explain = explain };
	request.body = g_bytes_get_data(packed, &request.size);
	g_autoptr(GBytes) reply = http_post(delivery->store->http, &request, error);
	return reply && check_receipt(delivery->store, reply, error);
}

static bool post_once(struct delivery *delivery, GBytes *pprof, GError **error)
{
	const struct summed_run *run = &delivery->sums->runs[delivery->slice->run];
	uint64_t key = hash_join(hash_join(run->id, run->digest), delivery->keys->len);
	g_array_append_val(delivery->keys, key);
	delivery->part_count++;
	if (g_hash_table_contains(delivery->store->accepted, &key))
		return true;
	if (!post(delivery, pprof, error))
		return false;
	g_hash_table_add(delivery->store->accepted, g_memdup2(&key, sizeof(key)));
	delivery->sent++;
	return true;
}

/* Halves them until each part fits. */
static bool send_samples(struct delivery *delivery, const struct pprof_sample *samples,
			 size_t count, GError **error)
{
	const struct summed_run *run = &delivery->sums->runs[delivery->slice->run];
	/* The server takes profiles of one series and one millisecond for replicas of each other.
	 */
	delivery->excerpt.start_ns = (run->first + (int64_t)delivery->part_count * 1000) * 1000;
	g_autoptr(GBytes) pprof =
		count <= MAX_SAMPLES
			? pprof_encode(delivery->sums->profile, &delivery->excerpt, samples, count)
			: NULL;
	if (pprof && g_bytes_get_size(pprof) <= MAX_SIZE)
		return post_once(delivery, pprof, error);
	if (count == 1)
		return error_set(
			error, FAILURE_OF_FILE,
			"the names in one of its stacks are over Pyroscope's limit of 2 MiB");
	return send_samples(delivery, samples, count / 2, error) &&
	       send_samples(delivery, samples + count / 2, count - count / 2, error);
}

static const char *plain_name(struct profile *profile, const char *text)
{
	g_autofree char *name = g_strconcat(g_ascii_isalpha(*text) ? "" : "_", text, NULL);
	return profile_string(profile, g_strcanon(name, NAME_CHARACTERS, '_'));
}

static struct known_metric describe_metric(struct profile *profile, size_t column)
{
	const struct metric *metric = profile_metric(profile, column + 1);
	for (size_t i = 0; i < G_N_ELEMENTS(known_metrics); i++) {
		if (g_str_equal(metric->name, known_metrics[i].ours) ||
		    g_str_equal(metric->name, known_metrics[i].theirs))
			return known_metrics[i];
	}
	const char *name = plain_name(profile, metric->name);
	return (struct known_metric){ metric->name, name, name,
				      plain_name(profile, pprof_unit(metric->unit)) };
}

/* The server adds up whatever it gets, which is wrong for a maximum and for peaks. */
static bool is_sendable(const struct delivery *delivery, size_t column)
{
	enum metric_rule rule = profile_metric(delivery->sums->profile, column + 1)->rule;
	return (rule == METRIC_SUM || rule == METRIC_LEVEL) &&
	       sums_has_column(delivery->sums, delivery->slice, column);
}

static int64_t period_of(const struct delivery *delivery, const struct known_metric *metric)
{
	const char *rate =
		profile_find_setting(delivery->sums->profile, delivery->slice->run, "frequency");
	int64_t frequency = rate ? g_ascii_strtoll(rate, NULL, 10) : 0;
	return frequency > 0 && g_str_equal(metric->period_type, "cpu") ? 1000000000 / frequency
									: 1;
}

/* Sends the metric in `column` and the later ones of its kind, and takes them off `is_due`. */
static bool send_metrics(struct delivery *delivery, const struct pprof_sample *samples,
			 size_t column, bool *is_due, GError **error)
{
	struct profile *profile = delivery->sums->profile;
	const struct summed_run *run = &delivery->sums->runs[delivery->slice->run];
	struct known_metric first = describe_metric(profile, column);
	struct pprof_column columns[PROFILE_MAX_METRICS];
	delivery->excerpt = (struct pprof_excerpt){
		.columns = columns,
		.period_type = first.period_type,
		.period_unit = first.period_unit,
		.period = period_of(delivery, &first),
		.duration_ns = (run->last + 1 - run->first) * 1000,
		.max_frames = MAX_FRAMES,
		.max_text_length = MAX_TEXT_LENGTH,
	};
	for (; column < delivery->sums->metric_count; column++) {
		struct known_metric metric = describe_metric(profile, column);
		if (!is_due[column] || !g_str_equal(metric.period_type, first.period_type))
			continue;
		const char *unit = pprof_unit(profile_metric(profile, column + 1)->unit);
		columns[delivery->excerpt.column_count++] =
			(struct pprof_column){ metric.theirs, plain_name(profile, unit), column };
		is_due[column] = false;
	}
	delivery->part_count = 0;
	return send_samples(delivery, samples,
			    delivery->slice->end_sum - delivery->slice->first_sum, error);
}

static bool send_slice(struct delivery *delivery, GError **error)
{
	const struct sums *sums = delivery->sums;
	const struct slice *slice = delivery->slice;
	g_autofree struct pprof_sample *samples =
		g_new(struct pprof_sample, slice->end_sum - slice->first_sum);
	for (uint32_t id = slice->first_sum; id < slice->end_sum; id++) {
		const struct sum *sum = sums_get(sums, id);
		samples[id - slice->first_sum] =
			(struct pprof_sample){ sums_trace(sums, sum->trace)->stack, sum->values };
	}
	bool is_due[PROFILE_MAX_METRICS];
	for (size_t column = 0; column < sums->metric_count; column++)
		is_due[column] = is_sendable(delivery, column);
	for (size_t column = 0; column < sums->metric_count; column++) {
		if (is_due[column] && !send_metrics(delivery, samples, column, is_due, error))
			return false;
	}
	return true;
}

static bool check_times(const struct pyroscope *store, const struct sums *sums, GError **error)
{
	int64_t now = g_get_real_time(), max_age = store->address->max_age;
	table_for_each(id, &sums->profile->tables[PROFILE_RUNS]) {
		int64_t start = sums->runs[id].first;
		g_autofree char *date = wall_clock_format(start, false);
		if (max_age && now - start > max_age)
			return error_set(
				error, FAILURE_OF_FILE,
				"it began at %s, and Pyroscope takes nothing older than %.0f minutes; for a server that does, add ?max-age=TIME",
				date, (double)max_age / G_TIME_SPAN_MINUTE);
		if (start - now > MAX_LEAD)
			return error_set(error, FAILURE_OF_FILE,
					 "it began at %s, which is in the future; check the clocks",
					 date);
	}
	return true;
}

bool pyroscope_push(struct pyroscope *store, const struct sums *sums, size_t *sent, GError **error)
{
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint64_t));
	struct delivery delivery = { store, sums, .keys = keys };
	bool is_sent = check_times(store, sums, error);
	for (uint32_t id = 1; is_sent && id < sums->slices.count; id++) {
		delivery.slice = table_row(&sums->slices, id);
		is_sent = send_slice(&delivery, error);
	}
	*sent += delivery.sent;
	for (size_t i = 0; is_sent && i < keys->len; i++)
		g_hash_table_remove(store->accepted, &g_array_index(keys, uint64_t, i));
	return is_sent;
}
