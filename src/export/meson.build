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
  'perfetto/ftrace.c',
  'perfetto/perfetto.c',
  'perfetto/samples.c',
  'perfetto/tracks.c',
  'pprof.c',
  'spool.c',
)
subdir('html')
