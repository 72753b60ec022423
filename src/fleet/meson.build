sources += files(
  'http.c',
  'ledger.c',
  'libcurl.c',
  'outbox.c',
  'push.c',
  'pyroscope.c',
  'sender.c',
  'summarize.c',
  'summary_dir.c',
  'watch.c',
)
