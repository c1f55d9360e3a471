# Debian keeps asm/types.h in a folder that clang does not search for BPF.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
sampler_object = custom_target('sampler.bpf',
  input: 'sampler_x86_64.bpf.c',
  output: 'sampler.bpf',
  depend_files: ['filters.h', 'kernel.h', 'layout.h', 'python_x86_64.h', 'samples_x86_64.h', 'shared.h',
                 'stacks_x86_64.h', 'waits.h', 'young_threads.h', python_headers],
  command: [find_program('clang'), '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Werror',
            '-ffreestanding', '-I', meson.project_source_root() / 'src',
            '-idirafter', '/usr/include/' + multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@'])

sources += custom_target('sampler_embedded.o',
  input: sampler_object,
  output: 'sampler_embedded.o',
  command: [embed, '-DEMBED_START=sampler_object', '-DEMBED_END=sampler_object_end'])
