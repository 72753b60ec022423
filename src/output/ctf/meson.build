sources += files(
  'ctf.c',
  'payload.c',
  'streams.c',
  'tsdl.c',
)
