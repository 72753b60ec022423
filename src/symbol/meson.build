sources += files(
  'elf_file.c',
  'identity.c',
)
