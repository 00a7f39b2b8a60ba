decision_tests = executable(
  'decision_tests',
  'decisions_test.cpp',
  include_directories: source_root,
  implicit_include_directories: false,
  override_options: ['optimization=1', 'debug=false'],
  dependencies: [ldbrt_dep, gtest_dep, rapidcheck_dep],
)
test('decisions', decision_tests, env: {'RC_PARAMS': 'seed=1'}, suite: 'policy', timeout: 180)

# Never built. It gives clang-tidy and editors the flags, which a custom target does not.
static_library('steering-flags', 'steering_test.cpp', dependencies: [ldbrt_dep, gtest_dep], implicit_include_directories: false, build_by_default: false)

if get_option('b_sanitize') == 'none'
  steering_object = custom_target(
    input: 'steering_test.cpp',
    output: 'steering_test.o',
    depfile: 'steering_test.d',
    command: [driver_command, driver_compile, '-O1', '-g1'],
    depends: driver_compile_needs,
  )
  foreach stacks : has_linked_library ? ['guarded', 'linked'] : ['guarded']
    steering_tests = custom_target(
      input: steering_object,
      output: 'steering_tests_' + stacks,
      command: [driver_command, '--ldb-stacks=' + stacks, driver_link, '-lgtest', '-lgtest_main'],
      depends: driver_link_needs,
      build_by_default: true,
    )
    foreach setting : [['1', 'epoll', ''], ['2', 'uring', ''], ['8', 'uring', '5']]
      test(
        'steering @0@ @1@ @2@'.format(stacks, setting[0], setting[1]),
        env_program,
        args: steering_tests,
        env: {'LDB_WORKERS': setting[0], 'LDB_IO': setting[1], 'LDB_SHUFFLE': setting[2], 'LDB_PROF': ldbprof.full_path()},
        depends: ldbprof,
        suite: 'policy',
        timeout: 300,
      )
    endforeach
  endforeach
endif
