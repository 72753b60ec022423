fs = import('fs')

# The manual and the completion are written by programs that hold the same flag tables as perfreel.
command_objects = []
foreach source : cli_sources
  if fs.name(source) != 'main.c'
    command_objects += perfreel.extract_objects(source)
  endif
endforeach
if meson.can_run_host_binaries()
  manual = executable(
    'write-manual', 'manual.c', objects: command_objects, dependencies: cli_dependencies,
  )
  custom_target(
    output: 'man1', command: [manual, '@OUTPUT@'], install: true, install_dir: get_option('mandir'),
  )
  completion = executable(
    'write-completion', 'completion.c', objects: command_objects, dependencies: cli_dependencies,
  )
  foreach shell, place : {
    'bash': ['bash-completion/completions', 'perfreel'],
    'zsh': ['zsh/' + (get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'), '_perfreel'],
    'fish': ['fish/vendor_completions.d', 'perfreel.fish'],
  }
    custom_target(
      output: place[1], command: [completion, shell], capture: true,
      install: true, install_dir: get_option('datadir') / place[0],
    )
  endforeach
endif

install_data('perfreel.service', 'perfreel-push.service', install_dir: 'lib/systemd/system')
install_data('../LICENSE', 'changelog', install_dir: get_option('datadir') / 'doc/perfreel')

# For `make static`: the same objects, with every library linked in.
static_libraries = []
foreach name : ['libbpf', 'libdw', 'libelf', 'libzstd', 'liblzma', 'zlib', 'libdeflate', 'ncursesw']
  static_libraries += dependency(name, static: true, required: false, disabler: true)
endforeach
# Only weak references lead to these (see base/lazy_library.h), and they pull in no object.
lazy_libraries = ['-Wl,--whole-archive,-lcapstone,-lpfm,--no-whole-archive']
executable(
  'perfreel-static', dependency('libdw').version() == '0.192' ? 'elfutils_0192.c' : [],
  link_args: ['-static', lazy_libraries, whole_program], build_by_default: false,
  objects: [
    perfreel.extract_all_objects(recursive: false), core.extract_all_objects(recursive: false),
  ],
  dependencies: [
    static_libraries, dependency('threads'), cc.find_library('iberty'), cc.find_library('m'),
  ],
)
