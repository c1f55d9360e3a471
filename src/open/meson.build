sources += files(
  'late_names.c',
  'selection.c',
)
