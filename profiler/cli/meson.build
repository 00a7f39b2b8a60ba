ldbprof = executable(
  'ldbprof',
  ['commands.cpp', 'graphviz.cpp', 'main.cpp', 'output.cpp'],
  implicit_include_directories: false,
  cpp_args: '-DLDBPROF_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [export_dep, base_dep, dependency('CLI11')],
  install: true,
)
