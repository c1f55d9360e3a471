unwind_sources = files(
  'cfi.c',
  'code_' + cpu + '.c',
  'expression.c',
  'row.c',
  'rule.c',
  'walk.c',
)
sources += unwind_sources
