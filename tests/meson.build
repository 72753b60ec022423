cmocka = dependency('cmocka', required: false, disabler: true)
test_includes = include_directories('lib')

# Each LAYER/unit_NAME.c builds the program unit-NAME; test_unit.py runs them all.
unit_tests = [
  'base/unit_base.c',
  'base/unit_concurrent_map.c',
  'base/unit_digits.c',
  'base/unit_io_pool.c',
  'capture/unit_aux_area.c',
  'capture/unit_plan.c',
  'capture/unit_ring.c',
  'events/unit_events.c',
  'process/unit_process.c',
  'stream/unit_input_file.c',
  'stream/unit_reading.c',
  'stream/unit_round_trip.c',
  'symbol/unit_in_root.c',
  'symbol/unit_ranges.c',
  'symbol/unit_scan.c',
  'symbol/unit_symbol_cache.c',
]
foreach source : unit_tests
  executable(
    'unit-' + source.split('/unit_')[1].split('.')[0], source,
    dependencies: [core_dependency, cmocka], include_directories: test_includes,
    c_args: '-g', # some read their own DWARF
  )
endforeach
executable(
  'unit-api', 'api/unit_api.c', dependencies: [public_dependency, cmocka],
  include_directories: [includes, test_includes],
)
# Driven by api/test_symbolizer.py.
executable('pull-samples', 'api/pull_samples.c', dependencies: public_dependency)
