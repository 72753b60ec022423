sources += files('code.c', 'cpython.c', 'layouts.c', 'program.c', 'stacks.c', 'tracker.c')

# The object suits every little-endian machine, so even a cross build uses this machine's headers.
bpf_compiler = find_program('clang', native: true)
# Debian keeps asm/ in a directory that GCC can name, and a current clang cannot.
multiarch = run_command(
  find_program('gcc', 'clang', native: true), '-print-multiarch', check: false,
).stdout().strip()
python_walk_object = custom_target(
  input: 'walk.bpf.c',
  output: 'walk.bpf.o',
  depfile: 'walk.bpf.d',
  command: [
    bpf_compiler, '--target=bpfel', '-O2', '-g', '-Wall', '-Wextra', '-ffreestanding',
    '-ffile-prefix-map=' + meson.project_build_root() + '=.',
    '-I', meson.project_source_root() / 'src', '-idirafter', '/usr/include' / multiarch,
    '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)
sources += custom_target(
  input: python_walk_object,
  output: 'walk_object.c',
  command: [import('python').find_installation(), files('embed_object.py'), '@INPUT@', '@OUTPUT@'],
)
