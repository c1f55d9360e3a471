sources += files(
  'address_space.c',
  'hot_code.c',
  'launch.c',
  'mapped_file.c',
  'modules.c',
  'output_file.c',
  'recording.c',
  'sites.c',
  'tasks.c',
)
