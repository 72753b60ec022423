sources += files(
  'attr_text.c',
  'dump.c',
  'fields.c',
  'header.c',
  'hits.c',
  'info.c',
  'json.c',
  'record_text.c',
  'summary.c',
)
subdir('ctf')
subdir('report')
subdir('script')
