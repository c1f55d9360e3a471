python_sources = files('merge.c')
python_headers = files('code.h', 'layout.h', 'walk.h')
sources += python_sources
