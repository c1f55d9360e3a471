sources += files(
  'debug_file.c',
  'debug_info.c',
  'demangle.c',
  'frame_guess_x86_64.c',
  'frame_table.c',
  'image_file.c',
  'image_names.c',
  'kernel_symbols.c',
  'namer.c',
  'ranges.c',
  'stubs_x86_64.c',
  'symbol_table.c',
)
