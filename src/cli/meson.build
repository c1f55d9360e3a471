sources += files(
  'cli.c',
  'record.c',
)
