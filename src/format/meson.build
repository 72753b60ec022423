sources += files(
  'attr.c',
  'encode.c',
  'event_names.c',
  'facts.c',
  'feature.c',
  'identify.c',
  'mark.c',
  'metadata.c',
  'record.c',
  'sample.c',
  'sideband.c',
  'tracing_data.c',
)
