runtime_test_names = [
  'address_test.cpp',
  'backend_test.cpp',
  'blocking_test.cpp',
  'busy_connection_test.cpp',
  'cancellation_test.cpp',
  'channel_test.cpp',
  'close_test.cpp',
  'condition_variable_test.cpp',
  'counting_test.cpp',
  'deadline_test.cpp',
  'file_test.cpp',
  'file_wait_test.cpp',
  'files.cpp',
  'fork_test.cpp',
  'harness.cpp',
  'hog_test.cpp',
  'io_test.cpp',
  'linked_stack_test.cpp',
  'listener_test.cpp',
  'local_test.cpp',
  'mutex_test.cpp',
  'request_test.cpp',
  'result_test.cpp',
  'run_test.cpp',
  'scheduling_test.cpp',
  'scope_test.cpp',
  'select_test.cpp',
  'send_file_test.cpp',
  'sockets.cpp',
  'spawn_test.cpp',
  'stack_test.cpp',
  'stats_test.cpp',
  'stream_test.cpp',
  'udp_socket_test.cpp',
  'wait_race_test.cpp',
  'wakeup_test.cpp',
]

# ldb-c++ compiles them once, and links them for each kind of stack: on guarded stacks its objects are ordinary code.
# Optimising them any further nearly doubles the time that they take to build.
runtime_test_objects = []
runtime_test_units = []
runtime_test_unit_count = 3
foreach unit : range(runtime_test_unit_count)
  includes = []
  foreach index : range(unit, runtime_test_names.length(), runtime_test_unit_count)
    includes += '#include "@0@"'.format(meson.current_source_dir() / runtime_test_names[index])
  endforeach
  source = configure_file(input: 'unit.cpp.in', output: f'unit_@unit@.cpp', configuration: {'includes': '\n'.join(includes)})
  runtime_test_units += source
  runtime_test_objects += custom_target(
    input: source,
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    command: [driver_command, '-I' + meson.project_source_root(), driver_compile, unity_args, '-O1', '-g1'],
    depends: driver_compile_needs,
  )
endforeach

# Never built. It gives clang-tidy and editors the flags, which a custom target does not.
static_library(
  'runtime-test-flags',
  runtime_test_units,
  override_options: ['unity=off'],
  include_directories: source_root,
  implicit_include_directories: false,
  dependencies: [ldbrt_dep, gtest_dep],
  build_by_default: false,
)

# A hang is caught sooner by the alarm of each test, which names it.
runtime_timeout_seconds = 1800
env_program = find_program('env')  # Meson 1.0 cannot run a custom target as a test

link_flags_of_stacks = {'guarded': ['--ldb-stacks=guarded', '--ldb-malloc=system']}
if has_linked_library
  link_flags_of_stacks += {'linked': []}
endif

foreach stacks, flags : link_flags_of_stacks
  runtime_tests = custom_target(
    input: runtime_test_objects,
    output: 'runtime_tests_' + stacks,
    command: [driver_command, flags, driver_link, '-lgtest'],
    depends: driver_link_needs,
    build_by_default: true,
  )

  foreach workers : [1, 2, 8]
    foreach io : ['uring', 'epoll']
      foreach schedule, seed : {'plain': '', 'shuffled': workers.to_string()}
        # A chunk that is overrun does no harm until its neighbour is in use, so some runs guard them all.
        guards_chunks = io == 'epoll' and schedule == 'plain' or io == 'uring' and schedule == 'shuffled'
        # A sanitizer takes ten times as long, so it gets each number of workers once.
        if get_option('b_sanitize') != 'none' and f'@workers@-@io@-@schedule@' not in ['1-epoll-plain', '2-uring-plain', '8-epoll-shuffled']
          continue
        endif
        test(
          f'@stacks@-@workers@-workers-@io@-@schedule@',
          env_program,
          args: runtime_tests,
          env: {
            'LDB_WORKERS': workers.to_string(),
            'LDB_IO': io,
            'LDB_SHUFFLE': seed,
            'LDB_GUARD_CHUNKS': (guards_chunks and workers == 2).to_string(),
            'LDB_PROF': ldbprof.full_path(),
          },
          depends: ldbprof,
          suite: 'runtime',
          timeout: runtime_timeout_seconds,
        )
      endforeach
    endforeach
  endforeach

  foreach name, variables : {
    '1-workers-epoll-plain': {'LDB_WORKERS': '1', 'LDB_IO': 'epoll'},
    '2-workers-uring-plain': {'LDB_WORKERS': '2', 'LDB_IO': 'uring', 'LDB_GUARD_CHUNKS': '1'},
    '8-workers-epoll-shuffled': {'LDB_WORKERS': '8', 'LDB_IO': 'epoll', 'LDB_SHUFFLE': '3'},
  }
    test(
      f'@stacks@-@name@-profiled',
      find_program('check_trace.sh'),
      args: [ldbprof, runtime_tests, '--gtest_filter=*stress.*'],
      env: variables,
      suite: 'runtime',
      timeout: runtime_timeout_seconds,
    )
  endforeach
endforeach

optimised_migration = executable(
  'optimised_migration',
  'optimised_migration.cpp',
  implicit_include_directories: false,
  dependencies: ldbrt_dep,
  override_options: ['optimization=3', 'b_lto=true'],
)
test('optimised-migration', optimised_migration, suite: 'runtime', timeout: runtime_timeout_seconds)

# The same from ldb-c++: with clang on each kind of stack, and with the build's compiler on linked ones. A sanitized
# library would need clang's own sanitizer.
migration_builds = {}
if has_linked_library
  migration_builds += {'linked': [driver_command]}
endif
if find_program('clang++-19', required: false).found() and get_option('b_sanitize') == 'none'
  with_clang = [env_program, 'LDB_CXX=clang++-19', drivers['ldb-c++']]
  migration_builds += {'clang': [with_clang, '--ldb-stacks=guarded']}
  if has_linked_library and has_llvm_plugin and find_program('ld.lld-19', required: false).found()
    migration_builds += {'clang-linked': [with_clang]}
  endif
endif

foreach name, command : migration_builds
  test(
    'optimised-migration-' + name,
    env_program,
    args: custom_target(
      input: 'optimised_migration.cpp',
      output: 'optimised_migration_' + name,
      depfile: f'optimised_migration_@name@.d',
      command: [command, '-O3', '-flto', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
      depends: driver_link_needs,
      build_by_default: true,
    ),
    suite: 'runtime',
    timeout: runtime_timeout_seconds,
  )
endforeach
