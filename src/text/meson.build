sources += files('function_name.c', 'units.c')
