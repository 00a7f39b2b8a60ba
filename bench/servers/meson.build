# Plain servers, and their client. Go's is in ../go.
bench_programs += [
  executable(
    'bench_ldb_server',
    'ldb_server.cpp',
    include_directories: source_root,
    implicit_include_directories: false,
    dependencies: [ldbrt_malloc_dep, ldbrt_dep],
  ),
  executable(
    'bench_uring_server',
    'uring_server.cpp',
    include_directories: source_root,
    implicit_include_directories: false,
    dependencies: [liburing_dep, mimalloc_dep],
  ),
  executable('bench_latency_client', 'latency_client.cpp', implicit_include_directories: false),
]
if has_linked_library
  bench_programs += custom_target(
    input: 'ldb_server.cpp',
    output: 'bench_ldb_server_linked',
    depfile: 'bench_ldb_server_linked.d',
    command: [driver_command, bench_include, driver_link, '-MD', '-MF', '@DEPFILE@'],
    depends: driver_link_needs,
    build_by_default: true,
  )
endif
