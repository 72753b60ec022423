cmocka = dependency('cmocka', required: false, disabler: true)

# Each is tests/unit/NAME.c; test_unit.py runs them all.
unit_tests = [
  'aux_area',
  'base',
  'plan',
  'events',
  'reading',
  'process',
  'round_trip',
  'digits',
  'ranges',
]
foreach name : unit_tests
  executable('unit-' + name, 'unit' / name + '.c', dependencies: [core_dependency, cmocka])
endforeach
executable(
  'unit-api', 'unit/api.c', dependencies: [public_dependency, cmocka], include_directories: includes,
)
