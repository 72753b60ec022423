sources += files(
  'ctf/ctf.c',
  'ctf/payload.c',
  'ctf/streams.c',
  'ctf/tsdl.c',
  'firefox/firefox.c',
  'firefox/markers.c',
  'firefox/track.c',
  'folded.c',
  'json.c',
  'labels.c',
  'paths.c',
  'pprof.c',
  'spool.c',
  'sums.c',
  'wall_clock.c',
)
subdir('html')
