sources += files(
  'aux_pmu.c',
  'call_graph.c',
  'names.c',
  'open.c',
  'pmu.c',
  'resolve.c',
  'spec.c',
  'syscall.c',
  'target.c',
  'terms.c',
  'workload.c',
)
