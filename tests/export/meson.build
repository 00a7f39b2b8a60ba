export_tests = executable(
  'export-tests',
  [
    '../profiler/process.cpp',
    '../profiler/script.cpp',
    'command_test.cpp',
    'imported.cpp',
    'stacks_test.cpp',
    'timeline_test.cpp',
  ],
  implicit_include_directories: false,
  cpp_args: '-DLDBPROF_PATH="@0@"'.format(ldbprof.full_path()),
  override_options: ['optimization=0'],
  dependencies: [other_tools_dep, gtest_dep],
)

test('export', export_tests, depends: ldbprof, suite: 'export', timeout: 300)

# Each is skipped where its tool cannot be had.
foreach name : ['perfetto', 'pprof']
  test(
    name,
    find_program('python3'),
    args: files(name + '_test.py'),
    env: {'LDBPROF': ldbprof.full_path(), 'BUILD_ROOT': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'},
    depends: ldbprof,
    suite: 'export',
    timeout: 600,
  )
endforeach
