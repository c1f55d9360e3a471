# Each folder adds its own files. Everything but main() is one library, which unit tests link.
sources = []
# The start of a command that turns a file into an object, for code that runs outside tally.
embed = [cc.cmd_array(), '-c', files('embed.S'), '-DEMBED_FILE="@INPUT@"', '-o', '@OUTPUT@']
subdir('unwind')
subdir('os')
subdir('text')
subdir('profile')
subdir('symbols')
subdir('runtimes')
subdir('recording')
subdir('events')
subdir('query')
subdir('formats')
subdir('render')
subdir('injected')
subdir('link')
subdir('record')
subdir('spans')
subdir('stat')
subdir('heap')
subdir('count')
subdir('fleet')
subdir('open')
subdir('daemon')
subdir('viewer')
subdir('cli')
subdir('compat')

core = declare_dependency(
  link_with: static_library('tally', sources, dependencies: libraries,
                            include_directories: '../include'),
  include_directories: ['.', '../include'],
  dependencies: libraries)
