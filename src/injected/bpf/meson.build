sys_root = meson.get_external_property('sys_root', '')
compile_bpf = [find_program('clang'), '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Werror',
               '-ffreestanding', '-DBPF_FOR_' + cpu, '-I', meson.project_source_root() / 'src',
               '--sysroot=' + sys_root + '/',
               # Debian keeps asm/types.h in a folder that clang does not search for BPF.
               '-idirafter', sys_root + '/usr/include/' + cpu + '-linux-gnu',
               '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
sampler_object = custom_target('sampler.bpf',
  input: 'sampler.bpf.c',
  output: 'sampler.bpf',
  depfile: 'sampler.d',
  command: compile_bpf)

sources += custom_target('sampler_embedded.o',
  input: sampler_object,
  output: 'sampler_embedded.o',
  command: [embed, '-DEMBED_START=sampler_object', '-DEMBED_END=sampler_object_end'])

spans_object = custom_target('spans.bpf',
  input: 'spans.bpf.c',
  output: 'spans.bpf',
  depfile: 'spans.d',
  command: compile_bpf)

sources += custom_target('spans_embedded.o',
  input: spans_object,
  output: 'spans_embedded.o',
  command: [embed, '-DEMBED_START=spans_object', '-DEMBED_END=spans_object_end'])
