cmocka = dependency('cmocka', required: false, disabler: true)

# Each is tests/unit/NAME.c; test_unit.py runs them all.
unit_tests = [
  'aux_area',
  'base',
  'events',
  'digits',
]
foreach name : unit_tests
  executable('unit-' + name, 'unit' / name + '.c', dependencies: [core_dependency, cmocka])
endforeach
