sources += files(
  'cfi.c',
  'expression.c',
  'infer.c',
  'link_register.c',
  'stack_end.c',
  'unwind.c',
)
