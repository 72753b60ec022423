sources += files(
  'auxtrace/area.c',
  'auxtrace/tracer.c',
  'event_names.c',
  'event_resolve.c',
  'event_spec.c',
  'event_terms.c',
  'host_features.c',
  'pmu.c',
  'stack_syntax.c',
)
