sources += files(
  'address_space.c',
  'mapped_file.c',
  'replay.c',
  'table.c',
)
