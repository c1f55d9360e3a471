sources += files(
  'book.c',
  'contexts.c',
  'costs.c',
  'count.c',
  'functions.c',
  'launcher.c',
  'process.c',
  'reading.c',
  'status.c',
)
