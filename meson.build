project(
  'perfreel', 'c',
  version: '0.2.0',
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

# Optimising across files makes analysis about a tenth faster. It is slow to link, so only the
# program gets it, and everything else takes the ordinary code from the same objects.
whole_program = []
if cc.get_id() == 'gcc' and get_option('optimization') in ['2', '3']
  whole_program = ['-flto=auto', '-ffat-lto-objects']
  add_project_link_arguments('-fno-lto', language: 'c')
endif

# src/uapi comes before the system's headers, and adds what old ones lack.
includes = include_directories('include', 'src', 'src/uapi')
libraries = [
  dependency('threads'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libbpf', version: '>=0.8'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

# Only their headers: these libraries are loaded when they are first needed.
foreach header : ['capstone/capstone.h', 'curl/curl.h', 'perfmon/pfmlib_perf_event.h']
  cc.has_header(header, required: true)
endforeach

sources = []
subdir('src')

# The program and the unit tests link this archive, and see the internal headers.
core = static_library(
  'perfreel-core', sources, include_directories: includes, dependencies: libraries, pic: true,
  c_args: whole_program,
)
core_dependency = declare_dependency(
  link_with: core, include_directories: includes, dependencies: libraries,
)

subdir('src/api')
subdir('examples')

subdir('cli')
# Relocating the sanitizers' tables would be a third of the time of each of the tests' short runs.
fixed_address = get_option('b_sanitize').contains('address') ? ['-no-pie'] : []
perfreel = executable(
  'perfreel', cli_sources, dependencies: cli_dependencies, install: true,
  c_args: whole_program, link_args: whole_program + fixed_address,
)

subdir('packaging')
subdir('tests')
