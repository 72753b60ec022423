sources += files(
  'attr_text.c',
  'dump.c',
  'fields.c',
  'header.c',
  'hits.c',
  'info.c',
  'record_text.c',
  'summary.c',
)
subdir('report')
subdir('script')
