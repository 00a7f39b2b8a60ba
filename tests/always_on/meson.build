# One program, in a plain build and in ldb-c++'s, and a test for each way to stay on.

always_on_targets = [
  ldbprof,
  executable('plain', 'subject.cpp', dependencies: ldbrt_dep, implicit_include_directories: false),
]
always_on_programs = ['plain']
if has_linked_library
  always_on_targets += custom_target(
    input: 'subject.cpp',
    output: 'linked',
    depfile: 'linked.d',
    command: [driver_command, '-g', '-O2', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
    depends: driver_link_needs,
    build_by_default: true,
  )
  always_on_programs += 'linked'
endif

foreach name : ['flight', 'adaptive', 'attach', 'tracepoints']
  test(
    name,
    find_program('python3'),
    args: ['-B', files(name + '_test.py')],
    env: {
      'FOLDER': meson.current_build_dir(),
      'PROGRAMS': ' '.join(always_on_programs),
      'SANITIZERS': get_option('b_sanitize'),
      'LDBPROF': ldbprof.full_path(),
      'LIBRARY': ldbrt.full_path(),
      'SOURCE_ROOT': meson.project_source_root(),
    },
    depends: always_on_targets,
    is_parallel: name != 'adaptive',  # a crowded machine is a deviation too
    suite: 'always-on',
    timeout: 600,
  )
endforeach

# The recorder's parts on made-up events, with the analysis to read what they write.
always_on_tests = executable(
  'always-on-tests',
  ['adaptation_test.cpp', 'flight_history_test.cpp', '../profiler/script.cpp'],
  include_directories: source_root,
  implicit_include_directories: false,
  override_options: ['optimization=0', 'debug=false'],
  dependencies: [ldbrt_dep, export_dep, libdw_deps, gtest_dep, gmock_dep],
)
test('parts', always_on_tests, suite: 'always-on', timeout: 300)
