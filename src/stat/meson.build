sources += files(
  'counters.c',
)
