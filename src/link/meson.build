sources += files(
  'agent_process.c',
  'agents.c',
  'askers.c',
  'code_list.c',
  'link.c',
  'log_reader.c',
  'mailbox.c',
  'pools.c',
  'suitability.c',
  'timer_samples.c',
)
