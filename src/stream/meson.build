sources += files(
  'appender.c',
  'catalog.c',
  'compressor.c',
  'container.c',
  'writer.c',
)
