sources += files(
  'c_type.c',
  'expression_compute.c',
  'expression_parse.c',
  'field.c',
  'pointee.c',
  'print.c',
  'print_format.c',
  'token.c',
  'tracepoint.c',
  'tracefs.c',
)
