sources += files(
  'arena.c',
  'array.c',
  'buffer.c',
  'error.c',
  'file.c',
  'intern.c',
  'map.c',
  'output_file.c',
  'pipeline.c',
  'pool.c',
  'system.c',
  'units.c',
)
