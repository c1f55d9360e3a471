sources += files(
  'client.c',
  'daemon.c',
  'settings.c',
  'status.c',
  'stint.c',
  'store.c',
)
