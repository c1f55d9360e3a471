sources += files(
  'answer_flame.c',
  'answer_listings.c',
  'answer_overview.c',
  'answer_rows.c',
  'answer_timeline.c',
  'answers.c',
  'control.c',
  'http.c',
  'offline.c',
  'question.c',
  'routes.c',
  'scene.c',
  'web_files.c',
)

web_names = [
  'api.js',
  'base.css',
  'call_graph.js',
  'calls.js',
  'canvas.js',
  'control.css',
  'control.js',
  'dom.js',
  'flame.css',
  'flame.js',
  'flame_paint.js',
  'frames.js',
  'functions.js',
  'header.js',
  'index.html',
  'listing.js',
  'lists.css',
  'main.js',
  'memory_chart.js',
  'names.js',
  'one_function.css',
  'page.css',
  'stacks.js',
  'state.js',
  'status.js',
  'table.js',
  'time_range.js',
  'timeline.css',
  'timeline.js',
  'timeline_paint.js',
  'toolbar.js',
  'units.js',
  'virtual_rows.js',
  'widgets.js',
]

web_texts = ''
foreach name : web_names
  text = import('fs').read('../../web' / name)
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  text = text.replace('?', '\\?')
  web_texts += '{ "' + name + '", "' + text + '" }, '
endforeach
configure_file(output: 'web_texts.h', configuration: {'WEB_TEXTS': web_texts})
