fmt_dep = dependency('fmt')
json_dep = dependency('nlohmann_json')

# The compiler drivers use this too.
text_dep = declare_dependency(
  link_with: static_library('ldb-text', 'text.cpp', include_directories: source_root, implicit_include_directories: false, dependencies: fmt_dep),
)

export_lib = static_library(
  'ldb-export',
  [
    'cause_text.cpp',
    'check_text.cpp',
    'decision_text.cpp',
    'detail_text.cpp',
    'graph_dot.cpp',
    'report_json.cpp',
    'report_text.cpp',
    'thread_list_text.cpp',
    'timeline_text.cpp',
  ],
  implicit_include_directories: false,
  dependencies: [analysis_dep, text_dep, fmt_dep, json_dep],
)

export_dep = declare_dependency(link_with: export_lib, dependencies: [analysis_dep, text_dep])

cxx.has_header('protozero/pbf_writer.hpp', required: true)
subdir('perfetto')
subdir('stacks')
other_tools_dep = declare_dependency(link_with: [perfetto_lib, stack_profile_lib], dependencies: export_dep)

diff_export_dep = declare_dependency(
  link_with: static_library(
    'ldb-diff-export',
    ['diff_json.cpp', 'diff_model.cpp', 'diff_text.cpp'],
    implicit_include_directories: false,
    dependencies: [diff_dep, text_dep, fmt_dep, json_dep],
  ),
  dependencies: [diff_dep, text_dep],
)
