/* A line is "NUMBER KIND RUN_START START END SIZE SUBJECT,REASON", with both texts URI-escaped. */
#include "formats/gap_comments.h"

#include <inttypes.h>

#include "text/text.h"

GPtrArray *gap_comments_sentences(struct profile *profile)
{
	g_autoptr(GArray) gaps = gaps_list(profile);
	g_autoptr(GArray) sentences = gaps_describe(profile, gaps);
	GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < sentences->len; i++)
		g_ptr_array_add(texts, text_printable(gap_sentences_at(sentences, i)->text));
	return texts;
}

GPtrArray *gap_comments_encode(const struct profile *profile, const GArray *gaps)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < gaps->len; i++) {
		const struct gap *gap = gaps_at(gaps, i);
		g_autofree char *subject = g_uri_escape_string(gap->subject, NULL, false);
		g_autofree char *reason = g_uri_escape_string(gap->reason, NULL, false);
		/* The number keeps equal gaps apart, where a reader drops repeated comments. */
		g_ptr_array_add(lines,
				g_strdup_printf(GAP_COMMENT "%zu %s %" PRId64 " %" PRId64
							    " %" PRId64 " %" PRId64 " %s,%s",
						i + 1, gap_kind_name(gap->kind),
						profile_run(profile, gap->run)->start_ns,
						gap->start, gap->end, gap->size, subject, reason));
	}
	return lines;
}

static int64_t take_number(struct span *text)
{
	uint64_t number;
	return span_is_number(span_word(text), 10, &number) ? (int64_t)MIN(number, INT64_MAX) : 0;
}

static char *unescape(struct span text)
{
	g_autofree char *escaped = g_strndup(text.start, span_length(text));
	return g_uri_unescape_string(escaped, NULL);
}

/* The file has one run, where the profile may have had several with starts of their own. */
static void move_to_run(struct gap *gap, struct run *run, int64_t start_ns)
{
	run->start_ns = run->start_ns ?: start_ns;
	if (!gap->end || !start_ns)
		return;
	int64_t shift = start_ns / 1000 - run->start_ns / 1000;
	cost_add(&gap->start, shift);
	cost_add(&gap->end, shift);
}

void gap_comments_restore(struct import *import, struct span text)
{
	take_number(&text);
	g_autofree char *kind = unescape(span_word(&text));
	struct gap gap = { .kind = gap_kind_find(kind ?: ""), .run = import->run };
	int64_t start_ns = take_number(&text);
	gap.start = take_number(&text);
	gap.end = take_number(&text);
	gap.size = take_number(&text);
	g_autofree char *subject = unescape(span_trim(span_split(&text, ',')));
	g_autofree char *reason = unescape(text);
	gap.subject = subject;
	gap.reason = reason;
	move_to_run(&gap, import_run(import), start_ns);
	if (gap.kind == GAP_LOST_SAMPLES && gap.size)
		cost_add(&import_run(import)->lost_samples, gap.size);
	else
		profile_add_gap(import->profile, gap);
}
