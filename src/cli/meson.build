sources += files(
  'cli.c',
  'export.c',
  'info.c',
  'output.c',
  'report.c',
  'selection.c',
  'record.c',
)
