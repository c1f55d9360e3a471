sources += files(
  'access.c',
  'catalog.c',
  'counts.c',
  'generic.c',
  'model_events.c',
  'pmu.c',
  'spec.c',
  'tracepoints.c',
  'trial.c',
)
