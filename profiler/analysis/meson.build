libdw_deps = [dependency('libdw'), dependency('libelf')]

# Apart, because the compiler drivers use it. A change to the analysis would otherwise rebuild all that they build.
short_name_dep = declare_dependency(
  link_with: static_library('ldb-short-name', 'short_name.cpp', include_directories: source_root, implicit_include_directories: false),
)

cxx.has_header('tsl/robin_map.h', required: true)

analysis_lib = static_library(
  'ldb-analysis',
  [
    'blocking_graph.cpp',
    'call_site.cpp',
    'call_timer.cpp',
    'check.cpp',
    'debug_info.cpp',
    'decisions.cpp',
    'elf_file.cpp',
    'file_symbolizer.cpp',
    'functions.cpp',
    'long_turns.cpp',
    'sampled_place.cpp',
    'unwinder.cpp',
    'zones.cpp',
  ],
  implicit_include_directories: false,
  dependencies: [format_dep, short_name_dep, libdw_deps],
)

# The passes over the trace.
tail_lib = static_library(
  'ldb-tail',
  [
    'tail/attribution.cpp',
    'tail/attribution_threads.cpp',
    'tail/attribution_workers.cpp',
    'tail/code_reader.cpp',
    'tail/delay_pass.cpp',
    'tail/episodes.cpp',
    'tail/latency.cpp',
    'tail/replay.cpp',
    'tail/replay_locks.cpp',
    'tail/replay_requests.cpp',
    'tail/replay_skips.cpp',
    'tail/replay_waits.cpp',
    'tail/request_log.cpp',
    'tail/request_scan.cpp',
    'tail/timeline_pieces.cpp',
    'tail/worker_replay.cpp',
  ],
  implicit_include_directories: false,
  link_with: analysis_lib,
  # Its small functions run for every event, and are worth inlining into each other.
  cpp_args: '-fno-semantic-interposition',
  dependencies: format_dep,
)

report_lib = static_library(
  'ldb-report',
  [
    'tail/cause_gatherer.cpp',
    'tail/causes.cpp',
    'tail/charts.cpp',
    'tail/excess.cpp',
    'tail/folding.cpp',
    'tail/place_names.cpp',
    'tail/report.cpp',
    'tail/timeline.cpp',
    'thread_list.cpp',
  ],
  implicit_include_directories: false,
  link_with: tail_lib,
  dependencies: format_dep,
)

analysis_dep = declare_dependency(link_with: [report_lib, tail_lib, analysis_lib], dependencies: format_dep)

subdir('diff')
