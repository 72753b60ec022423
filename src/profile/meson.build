sources += files(
  'fields.c',
  'labels.c',
  'merge.c',
  'profile.c',
  'stack_table.c',
  'thin.c',
  'type_names.c',
)
