sources += files(
  'counter_set.c',
  'counts.c',
  'metrics.c',
  'options.c',
  'print.c',
  'run.c',
)
