sources += files(
  'data_source.c',
  'details.c',
  'fields.c',
  'script.c',
)
