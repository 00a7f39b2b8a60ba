# The symbolizer's tests need real debug information and real inlining, whatever the build's own settings.
profiler_subject = executable(
  'subject',
  'subject.cpp',
  implicit_include_directories: false,
  link_args: '-Wl,--build-id',
  override_options: ['debug=true', 'optimization=2'],
)

profiler_tests = executable(
  'profiler-tests',
  [
    'check_test.cpp',
    'code_delay_test.cpp',
    'cli_test.cpp',
    'export_test.cpp',
    'format_test.cpp',
    'functions_test.cpp',
    'graph_test.cpp',
    'lock_delay_test.cpp',
    'process.cpp',
    'report_test.cpp',
    'samples_test.cpp',
    'script.cpp',
    'skip_test.cpp',
    'symbolizer_test.cpp',
    'thread_delay_test.cpp',
    'timeline_test.cpp',
    'worker_delay_test.cpp',
    'zones_test.cpp',
  ],
  implicit_include_directories: false,
  cpp_args: [
    '-DLDBPROF_PATH="@0@"'.format(ldbprof.full_path()),
    '-DSUBJECT_PATH="@0@"'.format(profiler_subject.full_path()),
    '-DSAMPLES_FOLDER="@0@"'.format(meson.current_source_dir() / 'samples'),
  ],
  # Optimising the tests themselves would double their build time and save none.
  override_options: ['optimization=0', 'unity_size=9'],
  dependencies: [export_dep, libdw_deps, json_dep, gtest_dep, rapidcheck_dep],
)

test(
  'profiler',
  profiler_tests,
  depends: [ldbprof, profiler_subject],
  env: {'RC_PARAMS': 'seed=1 max_success=100'},
  suite: 'profiler',
  timeout: 300,
)

diff_subject = executable('diff-subject', 'diff_subject.cpp', implicit_include_directories: false, dependencies: ldbrt_dep)

diff_tests = executable(
  'diff-tests',
  ['diff_cli_test.cpp', 'diff_test.cpp', 'prediction_test.cpp', 'process.cpp', 'script.cpp', 'simulated_service.cpp'],
  implicit_include_directories: false,
  cpp_args: [
    '-DLDBPROF_PATH="@0@"'.format(ldbprof.full_path()),
    '-DDIFF_SUBJECT_PATH="@0@"'.format(diff_subject.full_path()),
    '-DSAMPLES_FOLDER="@0@"'.format(meson.current_source_dir() / 'samples'),
  ],
  override_options: ['optimization=0'],
  dependencies: [diff_export_dep, inference_dep, libdw_deps, json_dep, gtest_dep],
)

test('diff', diff_tests, depends: [ldbprof, diff_subject], suite: 'profiler', timeout: 300)
