sources += files(
  'caveats.c',
  'diff.c',
  'diff_json.c',
  'grid.c',
  'info.c',
  'info_text.c',
  'json.c',
  'report_data.c',
  'report_heading.c',
  'report_rows.c',
  'terminal.c',
  'units.c',
)
