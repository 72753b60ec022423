api = static_library(
  'perfreel-api',
  files(
    'api.c',
    'reader.c',
    'recorder.c',
    'symbolizer.c',
    'writer.c',
  ),
  include_directories: includes, pic: true,
)

exports = meson.current_source_dir() / 'libperfreel.map'
libperfreel = shared_library(
  'perfreel', link_whole: api, dependencies: core_dependency,
  link_args: '-Wl,--version-script=' + exports, link_depends: exports,
  version: meson.project_version(), soversion: 0, install: true,
)
custom_target(
  input: [api, core], output: 'libperfreel.a',
  command: [find_program('seal-archive'), '@OUTPUT@', '@INPUT@', cc.cmd_array()],
  install: true, install_dir: get_option('libdir'),
)
install_headers('../../include/perfreel.h')

import('pkgconfig').generate(
  name: 'perfreel', description: 'Read, write and record Linux perf.data',
  libraries: ['-L${libdir}', '-lperfreel'],
  libraries_private: [libraries],
)

# What another program gets: the public header and the shared library, and nothing else.
public_dependency = declare_dependency(link_with: libperfreel, include_directories: '../../include')
