unwind_sources = files(
  'cfi.c',
  'code_x86_64.c',
  'expression.c',
  'row.c',
  'rule.c',
  'walk.c',
)
sources += unwind_sources
