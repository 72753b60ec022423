sources += files(
  'address_space.c',
  'cgroup_path.c',
  'cgroup_table.c',
  'mapped_file.c',
  'replay.c',
  'table.c',
)
