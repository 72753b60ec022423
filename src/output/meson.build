sources += files(
  'attr_text.c',
  'info.c',
  'summary.c',
)
