sources += files(
  'call_tree.c',
  'conditions.c',
  'filter.c',
  'flat_stacks.c',
  'forest.c',
  'functions.c',
  'groups.c',
  'narrow.c',
  'query.c',
  'sites.c',
  'stack_tree.c',
  'sums.c',
)
