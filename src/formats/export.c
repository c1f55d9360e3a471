#include "formats/export.h"

#include "formats/exporters.h"
#include "formats/folded_export.h"

const struct exporter exporters[] = {
	{ "folded", folded_export, EXPORT_LACKS_COMMENTS,
	  .summary = "one line a stack, for flame graph tools" },
	{ "pprof", pprof_export, EXPORT_BINARY | EXPORT_ALL_METRICS,
	  .summary = "for pprof and continuous profilers" },
	{ "callgrind", callgrind_export, EXPORT_TAKES_ARCS | EXPORT_ALL_METRICS,
	  .summary = "for KCachegrind and callgrind_annotate" },
	{ "speedscope", speedscope_export, 0, .summary = "for speedscope.app" },
	{ "firefox", firefox_export, 0, .summary = "for profiler.firefox.com" },
	{ "svg", svg_export, 0, .summary = "a flame graph to open in a browser" },
	{ "sqlite", sqlite_export,
	  EXPORT_DATABASE | EXPORT_BINARY | EXPORT_TAKES_ARCS | EXPORT_ALL_METRICS,
	  .summary = "a database for your own queries" },
	{ "igprof", igprof_export, EXPORT_LACKS_COMMENTS | EXPORT_ALL_METRICS,
	  .summary = "a dump for IgProf's tools" },
	{ "llvm-profile", .flags = EXPORT_TAKES_ARCS | EXPORT_LACKS_COMMENTS,
	  .summary = "a count, for clang's -fprofile-sample-use",
	  .write_for_compiler = llvm_profile_export },
	{ "bolt", .flags = EXPORT_TAKES_ARCS | EXPORT_LACKS_COMMENTS,
	  .summary = "a count, for llvm-bolt's -data", .write_for_compiler = bolt_export },
	{ "symbol-order", .flags = EXPORT_TAKES_ARCS | EXPORT_LACKS_COMMENTS,
	  .summary = "a count, for the linker's --symbol-ordering-file",
	  .write_for_compiler = symbol_order_export },
	{ "tally", tally_export,
	  EXPORT_DATABASE | EXPORT_BINARY | EXPORT_TAKES_ARCS | EXPORT_ALL_METRICS,
	  .summary = "Tally's own, to convert, merge or narrow profiles" },
	{ 0 },
};
