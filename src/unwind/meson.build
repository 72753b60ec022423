sources += files(
  'expression.c',
  'infer.c',
  'stack_end.c',
  'unwind.c',
)
