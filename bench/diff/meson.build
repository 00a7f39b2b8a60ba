# What `ldbprof diff` compares: with zones in a plain build, and with timed calls alone.
bench_extra_programs += executable(
  'bench_ledger_zones',
  'ledger.cpp',
  cpp_args: '-DBENCH_ZONES',
  dependencies: ldbrt_dep,
  include_directories: source_root,
  implicit_include_directories: false,
  build_by_default: false,
)

foreach name : has_linked_library ? ['ledger', 'search'] : []
  bench_object = custom_target(
    input: name + '.cpp',
    output: name + '.o',
    depfile: name + '.d',
    command: [driver_command, bench_include, driver_compile, '-g1'],
    depends: driver_compile_needs,
  )
  bench_extra_programs += custom_target(
    input: bench_object,
    output: f'bench_@name@_calls',
    command: [driver_command, driver_link],
    depends: driver_link_needs,
  )
endforeach

# Never built. It gives clang-tidy and editors the flags, which a custom target does not.
static_library(
  'bench-diff-flags',
  'search.cpp',
  dependencies: ldbrt_dep,
  include_directories: source_root,
  implicit_include_directories: false,
  build_by_default: false,
)
