cli_sources = files(
  'cache.c',
  'flags.c',
  'help.c',
  'inject.c',
  'info.c',
  'input.c',
  'list.c',
  'main.c',
  'message.c',
  'repair.c',
)
