sources += files(
  'access.c',
  'catalog.c',
  'generic.c',
  'model_events.c',
  'pmu.c',
  'spec.c',
  'tracepoints.c',
  'trial.c',
)
