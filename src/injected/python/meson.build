python_sources = files('merge.c')
sources += python_sources
