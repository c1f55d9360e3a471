cmocka = dependency('cmocka', required: false, disabler: true)

# NAME stands for NAME_test.c, a cmocka program.
unit_tests = [
  'allocator_option',
  'annotation',
  'chacha20',
  'damaged_elf',
  'events',
  'frame_spans',
  'function_patches',
  'go_table',
  'heap_summary',
  'igprof_export',
  'import',
  'jit',
  'names',
  'pools',
  'profile_file',
  'python',
  'query',
  'recording',
  'repeats',
  'resident_blocks',
  'seccomp_filters',
  'secrets',
  'settings',
  'shared_lines',
  'sharing_records',
  'span_log',
  'spans',
  'steps',
  'symbols',
  'system_call_sites',
  'thinning',
  'titles',
  'unwind_expression',
  'unwind_step',
  'unwind_tables',
  'unwind_walk',
]

unit_environment = {
  'G_DEBUG': 'fatal-criticals',
  # Older GLib keeps freed blocks in its own pools, out of the sanitizers' sight.
  'G_SLICE': 'always-malloc',
  'TALLY_TEST_DATA': meson.project_source_root() / 'tests/data',
  'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1',
  'XDG_CACHE_HOME': meson.current_build_dir() / 'cache',
}

fixtures = static_library('fixtures',
  'name_properties.c', 'python_properties.c', 'python_specimen.c', 'random_profile.c',
  'sharing_specimen.c', 'tools.c',
  dependencies: core, build_by_default: false)

# Code that runs inside targets is not in `core`.
extra_sources = {
  'chacha20': files('../../src/injected/translator/chacha20.c'),
  'seccomp_filters': files('../../src/injected/shared/heritage.c'),
  'spans': files('../../src/injected/agent/spans.c'),
}

# These need a compiler that only `make test-all` installs.
heavy_tests = ['go_table']

# These hold x86's code, frames or registers, or take them from the system's libraries.
x86_64_tests = ['function_patches', 'symbols', 'system_call_sites', 'unwind_expression',
                'unwind_step', 'unwind_tables', 'unwind_walk']

foreach name : unit_tests
  if name in x86_64_tests and cpu != 'x86_64'
    continue
  endif
  test(name,
    executable(name + '_test', name + '_test.c', extra_sources.get(name, []),
      c_args: '-DPROCESSOR="@0@"'.format(cpu),
      link_with: fixtures, dependencies: [core, cmocka], build_by_default: false),
    env: unit_environment, timeout: 120, suite: name in heavy_tests ? 'heavy' : 'core')
endforeach
