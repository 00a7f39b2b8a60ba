libdw_deps = [dependency('libdw'), dependency('libelf')]

# Apart, because the compiler drivers use it. A change to the analysis would otherwise rebuild all that they build.
short_name_dep = declare_dependency(
  link_with: static_library('ldb-short-name', 'short_name.cpp', include_directories: source_root, implicit_include_directories: false),
)

analysis_lib = static_library(
  'ldb-analysis',
  [
    'attribution.cpp',
    'blocking_graph.cpp',
    'call_site.cpp',
    'call_timer.cpp',
    'causes.cpp',
    'check.cpp',
    'debug_info.cpp',
    'delay_pass.cpp',
    'elf_file.cpp',
    'file_symbolizer.cpp',
    'functions.cpp',
    'latency.cpp',
    'long_turns.cpp',
    'replay.cpp',
    'replay_locks.cpp',
    'report.cpp',
    'request_log.cpp',
    'request_scan.cpp',
    'unwinder.cpp',
    'worker_replay.cpp',
    'zones.cpp',
  ],
  implicit_include_directories: false,
  dependencies: [format_dep, short_name_dep, libdw_deps],
)

analysis_dep = declare_dependency(link_with: analysis_lib, dependencies: format_dep)
