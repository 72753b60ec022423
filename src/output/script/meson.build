sources += files(
  'details.c',
  'fields.c',
  'script.c',
)
