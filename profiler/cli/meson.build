ldbprof = executable(
  'ldbprof',
  [
    'commands.cpp',
    'graphviz.cpp',
    'input.cpp',
    'main.cpp',
    'output.cpp',
    'tail_commands.cpp',
  ],
  implicit_include_directories: false,
  cpp_args: '-DLDBPROF_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [export_dep, base_dep, dependency('CLI11')],
  install: true,
)
