#include "formats/lookalikes.h"

#include "text/span.h"

static const struct {
	const char *start;
	const char *explanation;
} lookalikes[] = {
	{ "PERFILE2", "it is perf's own file; convert it with perf script -i FILE > FILE.txt" },
	{ "\177ELF", "it is a program, not a profile; profile it with tally record -- PROGRAM" },
	{ "\xff\xfe", "it is UTF-16 text; save it as UTF-8" },
	{ "\xfe\xff", "it is UTF-16 text; save it as UTF-8" },
	{ "\x1f\x8b", "it is compressed twice; unpack it first" },
	{ "SQLite format 3", "it is a database, which Tally writes but does not read" },
	{ "\3757zXZ", "it is compressed with xz; unpack it first" },
	{ "\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first" },
	{ "heap profile: ", "it is pprof's old text format; convert it with pprof -proto" },
};

const char *lookalike_explain(GBytes *content)
{
	struct span text = span_of_text(content);
	for (size_t i = 0; i < G_N_ELEMENTS(lookalikes); i++) {
		if (span_starts(text, lookalikes[i].start))
			return lookalikes[i].explanation;
	}
	if (!span_find(text, "\n") && span_find(span_trim(text), "\r") &&
	    !memchr(text.start, 0, span_length(text)))
		return "its lines end in a carriage return alone; save it with LF or CRLF line ends";
	return NULL;
}
