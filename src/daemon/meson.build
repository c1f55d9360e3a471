sources += files(
  'client.c',
  'daemon.c',
  'forwarder.c',
  'queue.c',
  'settings.c',
  'status.c',
  'stint.c',
  'store.c',
)
