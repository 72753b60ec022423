sources += files(
  'encode.c',
  'mark.c',
)
