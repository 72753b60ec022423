cli_sources = files(
  'flags.c',
  'help.c',
  'list.c',
  'main.c',
  'message.c',
)
