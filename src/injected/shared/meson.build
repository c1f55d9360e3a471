# Compiled into the agent and the translator, and not into tally itself.
injected_sources = files(
  'ask.c',
  'key_map.c',
  'maps.c',
)
