sources += files(
  'arch/aarch64.c',
  'arch/x86.c',
  'cfi.c',
  'compact_rule.c',
  'expression.c',
  'go.c',
  'infer.c',
  'jit_frame.c',
  'link_register.c',
  'stack_end.c',
  'step.c',
  'unwind.c',
)
