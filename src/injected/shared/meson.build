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

# For all that is built to run inside a target.
injected_arguments = []
injected_link_arguments = []
if cpu == 'aarch64'
  # Atomics must not call libgcc. Hooks read their own return addresses, so those stay unsigned.
  injected_arguments += ['-mno-outline-atomics', '-mbranch-protection=bti']
  injected_link_arguments += '-Wl,-z,max-page-size=65536'
endif
