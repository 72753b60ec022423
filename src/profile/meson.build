sources += files(
  'fields.c',
  'labels.c',
  'merge.c',
  'profile.c',
  'stack_table.c',
  'type_names.c',
)
