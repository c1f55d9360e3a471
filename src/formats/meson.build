sources += files(
  'earlier_export.c',
  'export.c',
  'exporters.c',
  'firefox_export.c',
  'folded_export.c',
  'folded_import.c',
  'folder.c',
  'gap_comments.c',
  'import.c',
  'load.c',
  'lookalikes.c',
  'perf_data.c',
  'perf_script_import.c',
  'perf_script_line.c',
  'repeated_runs.c',
  'speedscope_export.c',
  'sqlite_export.c',
  'svg_export.c',
  'tally_export.c',
  'timeline.c',
  'unpack.c',
  'callgrind/callees.c',
  'callgrind/events.c',
  'callgrind/export.c',
  'callgrind/import.c',
  'callgrind/lines.c',
  'callgrind/names.c',
  'compilers/bolt.c',
  'compilers/compilers.c',
  'compilers/executed_code.c',
  'compilers/llvm_profile.c',
  'compilers/symbol_order.c',
  'gperftools/import.c',
  'gperftools/sites.c',
  'igprof/counters.c',
  'igprof/export.c',
  'igprof/import.c',
  'igprof/symbols.c',
  'pprof/export.c',
  'pprof/import.c',
  'pprof/wire.c',
)

sources += custom_target('pprof-messages',
  input: 'pprof/pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@/pprof', '--c_out=@OUTDIR@',
    '@INPUT@'])

# Files that exporters write or run as they are, as C strings named after them.
assets = configuration_data()
foreach name : ['flame_graph.css', 'flame_graph.js', 'sqlite_schema.sql']
  text = import('fs').read(name).replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  assets.set(name.underscorify().to_upper(), '"' + text + '"')
endforeach
configure_file(output: 'assets.h', configuration: assets)
