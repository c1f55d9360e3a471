cmocka = dependency('cmocka', required: false, disabler: true)

# NAME stands for NAME_test.c, a cmocka program.
unit_tests = [
  'import',
]

unit_environment = {
  'G_DEBUG': 'fatal-criticals',
  # Older GLib keeps freed blocks in its own pools, out of the sanitizers' sight.
  'G_SLICE': 'always-malloc',
  'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1',
}

foreach name : unit_tests
  test(name,
    executable(name + '_test', name + '_test.c',
      dependencies: [core, cmocka], build_by_default: false),
    env: unit_environment, timeout: 120)
endforeach
