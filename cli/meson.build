cli_sources = files(
  'cache.c',
  'flags.c',
  'help.c',
  'list.c',
  'main.c',
  'message.c',
)
