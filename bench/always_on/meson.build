bench_programs += executable('bench_always_on_plain', 'main.cpp', dependencies: ldbrt_dep, implicit_include_directories: false)
if has_linked_library
  bench_programs += custom_target(
    input: 'main.cpp',
    output: 'bench_always_on',
    depfile: 'bench_always_on.d',
    command: [driver_command, driver_args, '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
    depends: driver_link_needs,
    build_by_default: true,
  )
endif
