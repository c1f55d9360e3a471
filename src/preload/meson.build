sources += files(
  'agent_process.c',
  'agents.c',
)
