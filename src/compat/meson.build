sources += files(
  'compat.c',
  'flags.c',
  'igprof.c',
  'igprof_analyse.c',
  'igprof_dump.c',
  'igprof_data.c',
  'igprof_graph.c',
  'igprof_names.c',
  'igprof_stacks.c',
  'igprof_text.c',
  'igprof_tree.c',
)
