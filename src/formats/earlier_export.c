#include "formats/earlier_export.h"

#include "formats/compilers/compilers.h"
#include "formats/importers.h"
#include "formats/unpack.h"
#include "profile/reader.h"
#include "text/span.h"

#define MAX_UNPACKED_HEAD (128 << 20)
#define DEEP_STACK_BYTES (64 << 10)

/* The importer claims more: a table of numbers, or any text whose first line has a semicolon. */
static bool is_folded(GBytes *head)
{
	struct span text = span_of_text(head);
	bool has_stack = false;
	while (span_find(text, "\n")) {
		struct span line = span_trim(span_split(&text, '\n'));
		struct span value = span_last_word(&line);
		uint64_t number;
		span_take(&value, "-");
		if (span_empty(line) || !span_is_number(value, 10, &number))
			return false;
		has_stack |= span_find(line, ";") != NULL;
	}
	/* One deep stack can fill the head. */
	return has_stack || (span_length(text) >= DEEP_STACK_BYTES && folded_detect(head));
}

/* YAML may start with "version:" too. */
static bool is_callgrind(GBytes *head)
{
	struct span text = span_of_text(head);
	return span_starts(text, "# callgrind format") ||
	       (callgrind_detect(head) && span_find(text, "\nevents:"));
}

static bool starts_like(const char *pattern, GBytes *head)
{
	struct span text = span_of_text(head);
	g_autofree char *start = g_strndup(text.start, span_length(text));
	return g_regex_match_simple(pattern, start, G_REGEX_RAW | G_REGEX_ANCHORED, 0);
}

static bool is_llvm_profile(GBytes *head)
{
	return starts_like("\\S+:\\d+:\\d+\n \\d+(\\.\\d+)?: ", head);
}

static bool is_bolt(GBytes *head)
{
	return starts_like("([01] \\S+ [0-9a-f]+ ){2}\\d+ \\d+\n", head);
}

static bool is_own_product(GBytes *head)
{
	static const struct {
		const char *start;
		const char *sign;
	} products[] = {
		{ "<?xml", "<svg id=\"frames\"" },
		{ "<!DOCTYPE html>", "<title>Tally</title>" },
		{ "{\"$schema\"", "\"exporter\":\"tally@" },
		{ "{\"meta\"", "\"importedFrom\":\"Tally\"" },
		{ SYMBOL_ORDER_HEADING, "\n" },
		{ "SQLite format 3", "CREATE TABLE sample_values" },
	};
	struct span text = span_of_text(head);
	for (size_t i = 0; i < G_N_ELEMENTS(products); i++) {
		if (span_starts(text, products[i].start) && span_find(text, products[i].sign))
			return true;
	}
	return false;
}

bool earlier_export_matches(GBytes *head, const void *format)
{
	static const struct {
		const char *format;
		bool (*matches)(GBytes *head);
	} readable[] = {
		{ "tally", profile_has_magic },
		{ "folded", is_folded },
		{ "pprof", pprof_detect },
		{ "callgrind", is_callgrind },
		{ "igprof", igprof_detect },
		{ "llvm-profile", is_llvm_profile },
		{ "bolt", is_bolt },
	};
	bool is_cut;
	g_autoptr(GBytes) content = unpack(head, "", MAX_UNPACKED_HEAD, &is_cut, NULL);
	for (size_t i = 0; content && i < G_N_ELEMENTS(readable); i++) {
		if (g_str_equal(format, readable[i].format) && readable[i].matches(content))
			return true;
	}
	return is_own_product(head);
}
