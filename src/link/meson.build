sources += files(
  'agent_process.c',
  'agents.c',
  'link.c',
  'log_reader.c',
  'suitability.c',
  'timer_samples.c',
)
