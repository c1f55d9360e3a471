sources += files(
  'chunk.c',
  'column.c',
  'error.c',
  'merge.c',
  'profile.c',
  'reader.c',
  'samples.c',
  'schema.c',
  'table.c',
  'text.c',
  'writer.c',
)
