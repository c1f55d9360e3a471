sources += files(
  'client.c',
  'daemon.c',
  'forwarder.c',
  'kept_settings.c',
  'log.c',
  'queue.c',
  'session.c',
  'settings.c',
  'socket.c',
  'status.c',
  'store.c',
)
