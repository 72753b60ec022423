sources += files(
  'http.c',
  'libcurl.c',
)
