cli_sources = files(
  'cache.c',
  'dump.c',
  'evlist.c',
  'flags.c',
  'help.c',
  'info.c',
  'inject.c',
  'input.c',
  'list.c',
  'main.c',
  'message.c',
  'repair.c',
)
