html_samples = executable(
  'html-samples',
  [
    'samples.cpp',
    '../profiler/script.cpp',
    '../../profiler/cli/graphviz.cpp',
    '../../profiler/cli/output.cpp',
  ],
  implicit_include_directories: false,
  override_options: ['optimization=0'],
  dependencies: html_dep,
)

foreach name : ['command', 'page']
  test(
    'html-' + name,
    find_program('python3'),
    args: ['-B', files(name + '_test.py')],
    depends: [ldbprof, html_samples],
    env: {'LDBPROF': ldbprof.full_path(), 'HTML_SAMPLES': html_samples.full_path()},
    suite: 'html',
    timeout: 300,
  )
endforeach
