sources += files(
  'agent_file.c',
  'agent_process.c',
  'agents.c',
  'suitability.c',
)
