# It runs inside the JVM, whatever C library that has, and so needs none.
java_agent = shared_module('tally-java', 'agent.c', '../shared/filters.c',
  include_directories: '../..',
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'optimization=2', 'debug=false'],
  c_args: ['-ffreestanding', '-fno-stack-protector', '-U_FORTIFY_SOURCE'] + injected_arguments,
  link_args: ['-nostdlib'] + injected_link_arguments)

sources += custom_target('java_agent_embedded.o',
  input: java_agent,
  output: 'java_agent_embedded.o',
  command: [embed, '-DEMBED_START=java_agent_object', '-DEMBED_END=java_agent_object_end'])
