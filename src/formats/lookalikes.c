#include "formats/lookalikes.h"

#include "text/span.h"

#define EXAMINED_BYTES 4096
#define UNREAD(what, advice) "it is " what ", which Tally does not read; " advice
#define JSON "\\s*(\\[\\s*)?\\{\\s*(?=\")"

/* Each pattern must match at the start. None may match a folded stack, such as "{main};f 1". */
static const struct {
	const char *pattern;
	const char *explanation;
} lookalikes[] = {
	{ "\\x7fELF", "it is a program, not a profile; profile it with tally record -- PROGRAM" },
	{ "\\xff\\xfe|\\xfe\\xff", "it is UTF-16 text; save it as UTF-8" },
	{ "\\x1f\\x8b|\\xfd7zXZ|\\x28\\xb5\\x2f\\xfd|BZh.1AY&SY",
	  "it is compressed three times; unpack it first" },
	{ "\\x04\\x22\\x4d\\x18", "it is compressed with lz4; unpack it first" },
	{ "PK\\x03\\x04", "it is a zip archive; unpack it first" },
	{ ".{257}ustar(\\x00|  \\x00)", "it is a tar archive; unpack it first" },
	{ "SQLite format 3", "it is a database, which Tally writes but does not read" },
	{ "heap profile: |[a-z]+ profile: total \\d|--- (contention|mutex|heapz|threadz)",
	  "it is pprof's old text format; convert it with pprof -proto" },
	{ "heap_v2/\\d",
	  UNREAD("a heap profile of jemalloc", "convert it with jeprof --collapsed") },
	{ "(desc:[^\\n]*\\n)+cmd:[^\\n]*\\ntime_unit:",
	  UNREAD("a profile of Valgrind's massif", "use ms_print, or record with tally heap") },
	{ "v [0-9a-f]+( [0-9a-f]+)?\\r?\\n[xXI] ",
	  UNREAD("a recording of heaptrack",
		 "convert it with heaptrack_print --print-flamegraph, or record with tally heap") },
	{ "memray\\x00", UNREAD("a recording of memray", "use memray, or record with tally heap") },
	{ "gmon\\x01\\x00|gmon\\x00\\x00",
	  UNREAD("a gmon.out file of gprof", "use gprof, or record with tally record") },
	{ "FLR\\x00", UNREAD("a Java Flight Recorder (JFR) file",
			     "convert it to folded stacks with async-profiler's jfrconv") },
	{ "JAVA PROFILE \\d", UNREAD("a Java heap dump (HPROF)", "use a heap analyzer for Java") },
	{ "[\\xfb{][\\xa9)]\\x03",
	  UNREAD("a file of Python's cProfile (pstats)", "convert it with pyprof2calltree") },
	{ "\\x81rforpl\\xff|\\xfflprofi\\x81", UNREAD("a profile of LLVM", "use llvm-profdata") },
	{ "(adcg|oncg).{4,16}\\x00", UNREAD("a coverage file of GCC", "use gcov") },
	{ "go 1\\.\\d+ trace\\x00",
	  UNREAD("an execution trace of Go", "convert it with go tool trace -pprof") },
	{ "\\x17\\x08Dtracing", UNREAD("a recording of trace-cmd", "use trace-cmd report") },
	{ "Nettrace\\x14", UNREAD("a trace of .NET", "use dotnet-trace") },
	{ "v8-version,\\d", UNREAD("a V8 log", "use node --prof-process") },
	{ JSON ".*\"dhatFileVersion\"",
	  UNREAD("a profile of Valgrind's DHAT", "use dh_view.html, or record with tally heap") },
	{ JSON ".*speedscope\\.app", UNREAD("a speedscope file", "open it at speedscope.app") },
	{ JSON ".*\"(traceEvents|ph)\"\\s*:",
	  UNREAD("a Chrome trace", "open it at ui.perfetto.dev") },
	{ JSON "\"snapshot\"\\s*:", UNREAD("a V8 heap snapshot", "open it in Chrome's DevTools") },
	{ JSON ".*\"(callFrame|functionName)\"\\s*:",
	  UNREAD("a V8 profile of Chrome or Node", "open it in Chrome's DevTools") },
	{ JSON "(?=.*\"meta\"\\s*:).*\"(interval|preprocessedProfileVersion)\"\\s*:",
	  UNREAD("a Firefox profile", "open it at profiler.firefox.com") },
	{ JSON "\"[^\"]*\"\\s*:", "it is JSON, and Tally reads no profile in JSON" },
	{ "(?i)\\s*<(\\?xml |svg |!doctype |html[ >])",
	  "it is a page or a picture; name the profile that it was made from" },
	{ "(#[^\\n]*\\n|\\r?\\n){0,200}# (Overhead|Children) ",
	  "it is the output of perf report; name perf.data, or the output of perf script" },
	{ "Flat profile:", "it is the output of gprof, not a profile" },
	{ "-{20,}\\r?\\n(Profile data file|I1 cache:|Command: |-- Metadata)",
	  "it is the output of one of Valgrind's scripts; name the file that it was made from" },
};

const char *lookalike_explain(GBytes *content)
{
	struct span text = span_of_text(content);
	for (size_t i = 0; i < G_N_ELEMENTS(lookalikes); i++) {
		g_autoptr(GRegex) pattern =
			g_regex_new(lookalikes[i].pattern,
				    G_REGEX_RAW | G_REGEX_ANCHORED | G_REGEX_DOTALL, 0, NULL);
		if (g_regex_match_full(pattern, text.start, MIN(span_length(text), EXAMINED_BYTES),
				       0, 0, NULL, NULL))
			return lookalikes[i].explanation;
	}
	if (!span_find(text, "\n") && span_find(span_trim(text), "\r") &&
	    !memchr(text.start, 0, span_length(text)))
		return "its lines end in a carriage return alone; save it with LF or CRLF line ends";
	return NULL;
}
