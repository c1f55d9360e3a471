sources += files(
  'anchors.c',
  'foreseen_files.c',
  'span_batch.c',
  'span_log.c',
  'spans.c',
  'thinning.c',
  'thread_index.c',
  'tick_clock_x86_64.c',
)
