sources += files(
  'csv.c',
  'function_name.c',
  'grid.c',
  'json.c',
  'quantity.c',
  'shell_words.c',
  'status_line.c',
  'terminal.c',
  'text.c',
  'units.c',
  'wall_clock.c',
)
