#include "formats/export.h"

#include "formats/exporters.h"
#include "formats/folded_export.h"

const struct exporter exporters[] = {
	{ "folded", folded_export, EXPORT_LACKS_COMMENTS,
	  "one line a stack, for flame graph tools" },
	{ "pprof", pprof_export, EXPORT_BINARY | EXPORT_ALL_METRICS,
	  "for pprof and continuous profilers" },
	{ "callgrind", callgrind_export, EXPORT_TAKES_ARCS | EXPORT_ALL_METRICS,
	  "for KCachegrind and callgrind_annotate" },
	{ "speedscope", speedscope_export, 0, "for speedscope.app" },
	{ "firefox", firefox_export, 0, "for profiler.firefox.com" },
	{ "svg", svg_export, 0, "a flame graph to open in a browser" },
	{ "sqlite", sqlite_export,
	  EXPORT_DATABASE | EXPORT_BINARY | EXPORT_TAKES_ARCS | EXPORT_ALL_METRICS,
	  "a database for your own queries" },
	{ "igprof", igprof_export, EXPORT_LACKS_COMMENTS | EXPORT_ALL_METRICS,
	  "a dump for IgProf's tools" },
	{ "tally", tally_export,
	  EXPORT_DATABASE | EXPORT_BINARY | EXPORT_TAKES_ARCS | EXPORT_ALL_METRICS,
	  "Tally's own, to convert, merge or narrow profiles" },
	{ 0 },
};
