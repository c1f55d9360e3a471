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
  'call_graph.js',
  'calls.js',
  'canvas.js',
  'control.js',
  'dom.js',
  'flame.js',
  'flame_paint.js',
  'frames.js',
  'functions.js',
  'header.js',
  'index.html',
  'listing.js',
  'main.js',
  'memory_chart.js',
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
  'views.css',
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
