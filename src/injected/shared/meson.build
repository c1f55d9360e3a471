sources += files('filters.c')

# Compiled into the agent and the translator.
injected_sources = files(
  'clock.c',
  'confinement.c',
  'datagram.c',
  'filters.c',
  'heritage.c',
  'key_map.c',
  'mailbox.c',
  'member.c',
  'own_memory.c',
  'proc_text.c',
  'strings.c',
  'system.c',
)
