sources += files(
  'annotate.c',
  'annotate_tree.c',
  'cli.c',
  'diff.c',
  'export.c',
  'info.c',
  'output.c',
  'record.c',
  'report.c',
  'selection.c',
  'status_line.c',
  'supervisor.c',
)
