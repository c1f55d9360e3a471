sources += files(
  'go_exit_x86_64.c',
  'go_layout.c',
  'go_table.c',
  'hotspot.c',
  'image_tables.c',
  'jit_code.c',
  'jit_files.c',
  'jit_names.c',
  'jit_reader.c',
  'jit_table.c',
  'runtime_flags.c',
)
