fmt_dep = dependency('fmt')
json_dep = dependency('nlohmann_json')

export_lib = static_library(
  'ldb-export',
  [
    'cause_text.cpp',
    'check_text.cpp',
    'detail_text.cpp',
    'graph_dot.cpp',
    'report_json.cpp',
    'report_text.cpp',
    'text.cpp',
  ],
  implicit_include_directories: false,
  dependencies: [analysis_dep, fmt_dep, json_dep],
)

export_dep = declare_dependency(link_with: export_lib, dependencies: analysis_dep)
