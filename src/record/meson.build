sources += files(
  'capture_bpf_x86_64.c',
  'capture_perf_x86_64.c',
  'capture_timer.c',
  'cpu_samples.c',
  'perf_events.c',
  'perf_ring.c',
  'sampler.c',
  'sideband.c',
  'stack_copy.c',
  'stack_walker.c',
  'timer_samples.c',
)
