sources += files('html.c', 'names.c', 'slices.c', 'source.c', 'tables.c')
sources += custom_target(
  input: 'page/page.html',
  output: 'page.c',
  depfile: 'page.d',
  command: [import('python').find_installation(), files('embed.py'), '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
)
