sources += files(
  'address_space.c',
  'cgroup_path.c',
  'cgroup_table.c',
  'mapped_file.c',
  'program_text.c',
  'replay.c',
  'table.c',
)
