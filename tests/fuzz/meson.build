# See docs/fuzzing.md.

# See aarch64/unwind/architecture.h.
aarch64_guesser = static_library('aarch64_guesser',
  'guessed_frames.c',
  '../../src/symbols/frame_guess.c',
  '../../src/symbols/frame_path.c',
  '../../src/symbols/frame_step_aarch64.c',
  include_directories: 'aarch64', dependencies: core, build_by_default: false)

fuzz_targets = static_library('fuzz_targets',
  'binaries.c',
  'cache.c',
  'call_frames.c',
  'command_lines.c',
  'commands.c',
  'debug_package.c',
  'guessed_frames.c',
  'jit_files.c',
  'names.c',
  'patches.c',
  'profiles.c',
  'python.c',
  'requests.c',
  'shared_memory.c',
  'spans.c',
  'stores.c',
  'targets.c',
  link_with: [fixtures, aarch64_guesser], dependencies: core, build_by_default: false)

# See stores.c.
replacements = '-Wl,--wrap=http_post,--wrap=assembly_take_sum'

test('fuzz_replay',
  executable('replay', 'replay.c',
    link_with: fuzz_targets, dependencies: core, link_args: replacements,
    build_by_default: false),
  args: meson.current_source_dir() / 'findings', timeout: 120,
  # The same limit as while fuzzing.
  env: unit_environment + {'ASAN_OPTIONS': 'max_allocation_size_mb=2048'})

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzzer', 'fuzzer.c',
    link_with: fuzz_targets, dependencies: core,
    link_args: [replacements, '-fsanitize=fuzzer'])
endif
