cli_sources = files(
  'flags.c',
  'help.c',
  'main.c',
  'message.c',
)
