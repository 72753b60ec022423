sources += files(
  'c_type.c',
  'expression_evaluate.c',
  'expression_parse.c',
  'field.c',
  'pointee.c',
  'print.c',
  'print_format.c',
  'sched.c',
  'token.c',
  'tracefs.c',
  'tracepoint.c',
)
