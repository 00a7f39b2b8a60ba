ldbprof = executable(
  'ldbprof',
  [
    'attach_commands.cpp',
    'attachment.cpp',
    'commands.cpp',
    'diff_command.cpp',
    'export_command.cpp',
    'graphviz.cpp',
    'html_report.cpp',
    'input.cpp',
    'main.cpp',
    'output.cpp',
    'staged_file.cpp',
    'tail_commands.cpp',
  ],
  implicit_include_directories: false,
  cpp_args: '-DLDBPROF_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [diff_export_dep, export_dep, html_dep, other_tools_dep, base_dep, dependency('CLI11')],
  install: true,
)

meson.override_find_program('ldbprof', ldbprof)
