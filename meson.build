project(
  'perfreel', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPERFREEL_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-fno-semantic-interposition',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wno-format-truncation',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

includes = include_directories('include', 'src')
libraries = [
  dependency('threads'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('liblzma'),
  dependency('libelf'),
  dependency('libdw'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

sources = []
subdir('src')

# The program and the unit tests link this archive, and see the internal headers.
core = static_library(
  'perfreel-core', sources, include_directories: includes, dependencies: libraries, pic: true,
)
core_dependency = declare_dependency(
  link_with: core, include_directories: includes, dependencies: libraries,
)

subdir('src/api')
subdir('examples')

subdir('cli')
perfreel = executable('perfreel', cli_sources, dependencies: core_dependency, install: true)

subdir('packaging')
subdir('tests')
