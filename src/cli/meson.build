sources += files(
  'cli.c',
  'diff.c',
  'export.c',
  'info.c',
  'output.c',
  'record.c',
  'report.c',
  'selection.c',
)
