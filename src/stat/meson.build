sources += files(
  'counters.c',
  'counts.c',
  'metrics.c',
  'options.c',
  'print.c',
  'run.c',
)
