sources += files(
  'call_tree.c',
  'conditions.c',
  'filter.c',
  'forest.c',
  'functions.c',
  'groups.c',
  'narrow.c',
  'query.c',
  'sites.c',
  'sums.c',
)
