sources += files('selection.c')
