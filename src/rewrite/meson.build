sources += files(
  'build_ids.c',
  'feed.c',
  'inject.c',
  'portable.c',
  'repair.c',
)
