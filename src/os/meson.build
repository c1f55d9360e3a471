sources += files(
  'control.c',
  'embedded_file.c',
  'error.c',
  'held_signals.c',
  'launch.c',
  'library.c',
  'local_socket.c',
  'mapped_file.c',
  'output.c',
  'output_tree.c',
  'own_process.c',
  'parallel_job.c',
  'private_file.c',
  'proc_files.c',
  'proc_maps.c',
  'proc_status.c',
  'replaceable.c',
  'roots.c',
  'signal_relay.c',
  'time_namespace.c',
  'witnesses.c',
)

witness = custom_target('witness',
  input: 'witness_x86_64.S',
  output: 'signal-witness',
  command: [cc.cmd_array(), '-nostdlib', '-static', '-s', '@INPUT@', '-o', '@OUTPUT@'])

sources += custom_target('witness_embedded.o',
  input: witness,
  output: 'witness_embedded.o',
  command: [embed, '-DEMBED_START=witness_object', '-DEMBED_END=witness_object_end'])
