sources += files(
  'address_space.c',
  'control.c',
  'hot_code.c',
  'launch.c',
  'local_socket.c',
  'mapped_file.c',
  'modules.c',
  'output_file.c',
  'proc_files.c',
  'recording.c',
  'sites.c',
  'tasks.c',
)
