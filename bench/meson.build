# One program for each runtime, so that no runtime's idle workers or heap disturb another's figures. compare/ runs them.

benchmark_dep = dependency('benchmark')

bench_harness = static_library(
  'bench_harness',
  'common/harness.cpp',
  dependencies: benchmark_dep,
  include_directories: source_root,
  implicit_include_directories: false,
)
bench_harness_dep = declare_dependency(
  link_with: bench_harness,
  dependencies: [benchmark_dep, dependency('threads')],
  include_directories: source_root,
)

# The peers get the same allocator, without ldb's counting.
mimalloc_dep = declare_dependency(link_args: mimalloc_link_args)

bench_ldb_sources = files('ldb/main.cpp', 'ldb/stacks.cpp', 'ldb/timers.cpp', 'ldb/traces.cpp')

# compare/ builds the program in go/, so that nothing else needs Go.
bench_programs = [
  executable(
    'bench_ldb',
    bench_ldb_sources,
    dependencies: [bench_harness_dep, ldbrt_malloc_dep, ldbrt_dep],
    implicit_include_directories: false,
  ),
  executable(
    'bench_boost_fiber',
    'boost_fiber/main.cpp',
    cpp_args: '-DNDEBUG',  # as in a release build: without Boost's assertions
    dependencies: [bench_harness_dep, mimalloc_dep, dependency('boost', modules: ['fiber', 'context'])],
    implicit_include_directories: false,
  ),
  executable(
    'bench_fcontext',
    'fcontext/main.cpp',
    dependencies: [bench_harness_dep, mimalloc_dep, dependency('boost', modules: ['context'], static: true)],  # a direct call
    implicit_include_directories: false,
  ),
]

# Other builds of bench_ldb, by the flags that ldb-c++ gets. clang-tidy takes the sources' flags from bench_ldb.
bench_driver_builds = has_linked_library ? {'ldb_linked': ['--ldb-stacks=linked']} : {}
foreach name, flags : bench_driver_builds
  bench_objects = []
  foreach source : bench_ldb_sources
    bench_objects += custom_target(
      input: source,
      output: name + '_@BASENAME@.o',
      depfile: name + '_@BASENAME@.d',
      command: [driver_command, flags, '-I' + meson.project_source_root(), driver_compile],
      depends: driver_compile_needs,
    )
  endforeach
  bench_programs += custom_target(
    input: [bench_objects, bench_harness],
    output: 'bench_' + name,
    command: [driver_command, flags, driver_link, '-lbenchmark'],
    depends: driver_link_needs,
    build_by_default: true,
  )
endforeach

# Loads. ldb-c++ builds ldb's side with its defaults, which count the heap.
bench_include = '-I' + meson.project_source_root()
bench_programs += [
  executable(
    'bench_pthreads',
    'pthreads/main.cpp',
    dependencies: [bench_harness_dep, mimalloc_dep],
    implicit_include_directories: false,
  ),
  executable('bench_overload_client', 'loads/overload_client.cpp', implicit_include_directories: false),
]
bench_load_builds = {
  'loads': {'source': 'loads/main.cpp', 'archives': [bench_harness], 'libraries': ['-lbenchmark']},
  'overload_server': {'source': 'loads/overload_server.cpp', 'archives': [], 'libraries': []},
}
foreach name, parts : has_linked_library ? bench_load_builds : {}
  bench_object = custom_target(
    input: parts['source'],
    output: name + '.o',
    depfile: name + '.d',
    command: [driver_command, bench_include, driver_compile, '-g1'],
    depends: driver_compile_needs,
  )
  bench_programs += custom_target(
    input: [bench_object, parts['archives']],
    output: 'bench_' + name,
    command: [driver_command, driver_link, parts['libraries']],
    depends: driver_link_needs,
    build_by_default: true,
  )
endforeach
if get_option('examples')
  bench_programs += [knot, knot_pthreads, kvstore]
endif
subdir('always_on')
subdir('servers')

state_threads_dep = cxx.find_library('st', static: true, has_headers: 'st.h', required: false)
if state_threads_dep.found()
  bench_programs += executable(
    'bench_state_threads',
    'state_threads/main.cpp',
    dependencies: [bench_harness_dep, mimalloc_dep, state_threads_dep],
    implicit_include_directories: false,
  )
endif

# Never built. It gives clang-tidy and editors the flags, which a custom target does not.
static_library(
  'bench-loads-flags',
  'loads/main.cpp',
  'loads/overload_server.cpp',
  override_options: ['unity=off'],  # each has a main()
  dependencies: [bench_harness_dep, ldbrt_dep],
  implicit_include_directories: false,
  build_by_default: false,
)

# Timing calls. The JSON parser is slow to compile, so the tests build only the first level.
bench_frames_sources = files('frames/call_cost.cpp', 'frames/main.cpp', 'frames/parse_json.cpp', 'frames/planted_calls.cpp', 'frames/zones.cpp')
bench_extra_programs = []
foreach level : has_linked_library ? ['on', 'off', 'scan'] : []
  bench_objects = []
  foreach source : bench_frames_sources
    bench_objects += custom_target(
      input: source,
      output: f'frames_@level@_' + '@BASENAME@.o',
      depfile: f'frames_@level@_' + '@BASENAME@.d',
      command: [driver_command, '--ldb-frames=' + level, bench_include, driver_compile, '-g1'],
      depends: driver_compile_needs,
    )
  endforeach
  built = custom_target(
    input: [bench_objects, bench_harness],
    output: 'bench_frames_' + level,
    command: [driver_command, driver_link, '-lbenchmark'],
    depends: [driver_link_needs, ldbprof],
    build_by_default: level == 'on',
  )
  if level == 'on'
    bench_programs += built
  else
    bench_extra_programs += built
  endif
endforeach

# Never built. It gives clang-tidy and editors the flags, which a custom target does not.
static_library(
  'bench-frames-flags',
  bench_frames_sources,
  'frames/tracer_main.cpp',
  override_options: ['unity_size=@0@'.format(bench_frames_sources.length())],  # each main() by itself
  dependencies: [bench_harness_dep, ldbrt_dep],
  implicit_include_directories: false,
  build_by_default: false,
)

foreach name, compiler : {
  'xray': [find_program('clang++-19', required: false), '-DBENCH_XRAY', '-fxray-instrument', '-fxray-instruction-threshold=1'],
  'uftrace': [find_program('g++', required: false), '-pg'],
}
  if compiler[0].found() and get_option('b_sanitize') == 'none'
    bench_extra_programs += custom_target(
      input: ['frames/call_cost.cpp', 'frames/tracer_main.cpp', bench_harness],
      output: 'bench_' + name,
      command: [compiler, '-std=c++20', '-O2', bench_include, '@INPUT@', '-lbenchmark', '-pthread', '-o', '@OUTPUT@'],
    )
  endif
endforeach

subdir('diff')

alias_target('bench-programs', bench_programs + bench_extra_programs, ldbprof)

foreach name : get_option('tests') ? ['compare', 'loads'] : []
  test(
    name,
    find_program('python3'),
    args: ['-B', files(f'../tests/bench/@name@_test.py')],
    env: {
      'BUILD': meson.project_build_root(),
      'HAS_LINKED': has_linked_library.to_string(),
      'PYTHONPATH': meson.current_source_dir() / 'compare',
    },
    depends: [bench_programs, ldbprof],
    is_parallel: false,  # Boost.Fiber's idle workers spin, and a server under load takes a CPU
    suite: 'bench',
    timeout: 300,
  )
endforeach
