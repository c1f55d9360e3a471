sources += files(
  'callgrind_events.c',
  'callgrind_import.c',
  'export.c',
  'folded_export.c',
  'folded_import.c',
  'igprof_import.c',
  'import.c',
  'load.c',
  'perf_script_import.c',
  'perf_script_line.c',
  'pprof_import.c',
  'pprof_wire.c',
)

sources += custom_target('pprof-messages',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
    '@INPUT@'])
