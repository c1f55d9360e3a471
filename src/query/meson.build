sources += files(
  'groups.c',
  'pattern.c',
  'query.c',
  'scan.c',
  'tree.c',
)
