sources += files(
  'export.c',
  'folded_export.c',
  'load.c',
)
