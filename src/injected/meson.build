# Code that runs in the kernel or inside the target. Each part is built alone, and embedded.
subdir('shared')
subdir('python')
subdir('agent')
subdir('bpf')
subdir('java')
if cpu == 'x86_64'
  subdir('translator')
endif
