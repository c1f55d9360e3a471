sources += files(
  'foreign_storage_x86_64.c',
  'frozen_threads_x86_64.c',
  'heap.c',
  'leaks.c',
  'live_blocks.c',
  'metrics.c',
  'page_use.c',
  'snapshot.c',
  'target_memory.c',
  'timeline.c',
  'unseen_memory.c',
)
