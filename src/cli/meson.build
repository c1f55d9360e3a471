sources += files(
  'cli.c',
  'export.c',
  'output.c',
  'selection.c',
  'record.c',
)
