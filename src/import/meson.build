sources += files(
  'folded.c',
  'import.c',
  'names.c',
  'pprof.c',
  'pprof_code.c',
  'pprof_file.c',
  'summary_name.c',
)
