sources += files(
  'go_exit_x86_64.c',
  'image_tables.c',
)
