# Reading a trace into paths.
paths_lib = static_library(
  'ldb-paths',
  ['call_nest.cpp', 'path_table.cpp', 'run_summary.cpp', 'survey.cpp', 'thread_paths.cpp'],
  implicit_include_directories: false,
  link_with: analysis_lib,
  cpp_args: '-fno-semantic-interposition',
  dependencies: format_dep,
)

comparison_lib = static_library(
  'ldb-comparison',
  ['comparison.cpp', 'culprit.cpp', 'estimate.cpp', 'outer_changes.cpp', 'path_tree.cpp', 'timings.cpp', 'work_changes.cpp'],
  implicit_include_directories: false,
  dependencies: [format_dep, inference_dep],
)

diff_dep = declare_dependency(link_with: [comparison_lib, paths_lib], dependencies: analysis_dep)
