sources += files(
  'answer_flame.c',
  'answer_listings.c',
  'answer_overview.c',
  'answer_rows.c',
  'answer_samples.c',
  'answer_timeline.c',
  'answers.c',
  'choices.c',
  'control.c',
  'counterparts.c',
  'http.c',
  'offline.c',
  'question.c',
  'routes.c',
  'session.c',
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
  'empty.js',
  'exported.js',
  'filters.js',
  'flame.css',
  'flame.js',
  'flame_paint.js',
  'frames.js',
  'functions.js',
  'header.js',
  'index.html',
  'lanes.js',
  'listing.js',
  'lists.css',
  'main.js',
  'memory_chart.js',
  'names.js',
  'one_function.css',
  'page.css',
  'resident.js',
  'samples.js',
  'selection.js',
  'selection_lanes.js',
  'selection_source.js',
  'spans.js',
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
  'varints.js',
  'virtual_rows.js',
  'widgets.js',
]

# Each request delays the first drawing, so the style sheets are served as one.
web_served = {}
foreach name : web_names
  served = name.endswith('.css') ? 'all.css' : name
  web_served += {served: web_served.get(served, '') + import('fs').read('../../web' / name)}
endforeach

web_texts = ''
foreach name, text : web_served
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  text = text.replace('?', '\\?')
  web_texts += '{ "' + name + '", "' + text + '" }, '
endforeach
configure_file(output: 'web_texts.h', configuration: {'WEB_TEXTS': web_texts})
