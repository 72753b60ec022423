sources += files(
  'firefox.c',
  'markers.c',
  'track.c',
)
