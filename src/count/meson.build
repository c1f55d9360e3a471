sources += files(
  'contexts.c',
  'costs.c',
  'count.c',
  'functions.c',
  'launcher.c',
  'log.c',
  'metrics.c',
  'parts.c',
  'process.c',
  'reading.c',
  'settings.c',
  'status.c',
)
