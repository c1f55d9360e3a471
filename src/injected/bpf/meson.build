# Debian keeps asm/types.h in a folder that clang does not search for BPF.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
compile_bpf = [find_program('clang'), '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Werror',
               '-ffreestanding', '-I', meson.project_source_root() / 'src',
               '-idirafter', '/usr/include/' + multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@']
sampler_object = custom_target('sampler.bpf',
  input: 'sampler_x86_64.bpf.c',
  output: 'sampler.bpf',
  depend_files: ['arguments.h', 'filters.h', 'kernel.h', 'layout.h', 'pacing.h', 'python_x86_64.h',
                 'samples_x86_64.h', 'shared.h',
                 'stacks_x86_64.h', 'waits.h', 'young_threads.h', python_headers],
  command: compile_bpf)

sources += custom_target('sampler_embedded.o',
  input: sampler_object,
  output: 'sampler_embedded.o',
  command: [embed, '-DEMBED_START=sampler_object', '-DEMBED_END=sampler_object_end'])

spans_object = custom_target('spans.bpf',
  input: 'spans_x86_64.bpf.c',
  output: 'spans.bpf',
  depend_files: ['kernel.h', 'layout.h', 'spans_layout.h'],
  command: compile_bpf)

sources += custom_target('spans_embedded.o',
  input: spans_object,
  output: 'spans_embedded.o',
  command: [embed, '-DEMBED_START=spans_object', '-DEMBED_END=spans_object_end'])
