sources += files(
  'client.c',
  'daemon.c',
  'forwarder.c',
  'log.c',
  'queue.c',
  'settings.c',
  'socket.c',
  'status.c',
  'stint.c',
  'store.c',
)
