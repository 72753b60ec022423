sources += files(
  'build_ids.c',
  'feed.c',
  'inject.c',
  'repair.c',
)
