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
  'pprof.c',
  'spool.c',
)
subdir('html')
