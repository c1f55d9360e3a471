# Compiled into the agent and the translator, and not into tally itself.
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
)
