sources += files(
  'call_tree.c',
  'graph.c',
  'options.c',
  'report.c',
  'rows.c',
  'table.c',
  'tally.c',
)
