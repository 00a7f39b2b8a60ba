# Programs that ldb-c++ builds, run with a guard page under every chunk. harness.hpp says how.

linked_timeout_seconds = 900
linked_include = '-I' + meson.project_source_root()
linked_cases = files(
  'argument_cases.cpp',
  'call_cases.cpp',
  'frame_cases.cpp',
  'jump_cases.cpp',
  'observed_cases.cpp',
  'process_cases.cpp',
)

# The arguments of a compilation that names its own level of optimisation.
linked_args = ['-std=c++20', '-g', '-Wall', '-Wextra', '-Wno-psabi', '-Wno-vla', linked_include]
if get_option('werror')
  linked_args += '-Werror'
endif
linked_compile = ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']

linked_compilers = {}
if has_gcc_plugin
  linked_compilers += {'gcc': [find_program('env'), 'LDB_CXX=' + gxx.full_path(), drivers['ldb-c++']]}
endif
linked_clang = find_program('clang++-19', required: false)
if has_llvm_plugin and linked_clang.found()
  linked_compilers += {'clang': [find_program('env'), 'LDB_CXX=' + linked_clang.full_path(), drivers['ldb-c++']]}
endif

# What every program shares. The harness is always optimised, so that the depths are 16 bytes apart.

linked_harness = custom_target(
  input: 'harness.cpp',
  output: 'harness.o',
  depfile: 'harness.d',
  command: [driver_command, linked_args, '-O2', linked_compile],
  depends: driver_compile_needs,
)

foreign_library = shared_library(
  'foreign',
  'foreign.cpp',
  cpp_args: ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', '-fomit-frame-pointer', '-Wno-psabi'],
  include_directories: source_root,
  implicit_include_directories: false,
  override_options: ['optimization=2', 'debug=true'],
)

loaded_plugin = custom_target(
  input: 'plugin.cpp',
  output: 'libplugin.so',
  depfile: 'libplugin.d',
  command: [driver_command, linked_args, '-O1', '-fPIC', '-shared', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
  depends: driver_link_needs,
)

# Hoisting would move many a case to a large chunk, so only the first layout has it.
chunk_layouts = {
  'default': [],
  'tight': ['--ldb-hoist=off', '--ldb-first-chunk=512', '--ldb-min-chunk=256', '--ldb-max-path=0'],
  'plain': ['--ldb-hoist=off'],
  'long-paths': ['--ldb-hoist=off', '--ldb-max-path=4K'],
}

hardening = ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', '-fstack-protector-strong', '-fPIC']
linked_builds = [
  # compiler, name, flags, layouts
  ['gcc', 'O0', ['-O0', '--ldb-frames=scan'], ['plain']],
  ['gcc', 'O2', ['-O2'], ['tight', 'default']],
  ['gcc', 'lto', ['-O2', '-flto', '-flto-partition=one', hardening], ['long-paths']],
  ['clang', 'O0', ['-O0'], ['tight']],
  ['clang', 'O2', ['-O2', '--ldb-frames=scan', hardening], ['tight', 'long-paths']],
  ['clang', 'lto', ['-O2', '-flto'], ['plain']],
]

# Each entry is a name, the command that links, its inputs and its libraries.
linked_programs = []

foreach build : linked_builds
  if build[0] not in linked_compilers
    continue
  endif
  name = build[0] + '-' + build[1]
  command = [linked_compilers[build[0]], linked_args, build[2]]
  objects = []
  foreach source : linked_cases + (build[0] == 'gcc' ? files('nested_function_cases.cpp') : [])
    objects += custom_target(
      input: source,
      output: name + '_@BASENAME@.o',
      depfile: name + '_@BASENAME@.d',
      command: [command, linked_compile],
      depends: driver_compile_needs,
    )
  endforeach
  if build[0] == 'gcc'
    objects += custom_target(
      input: 'nested_functions.c',
      output: name + '_nested_functions.o',
      command: [find_program('env'), 'LDB_CXX=' + gxx.full_path(), drivers['ldb-cc'], build[2], '-c', '@INPUT@', '-o', '@OUTPUT@'],
      depends: driver_compile_needs,
    )
  endif
  foreach layout : build[3]
    linked_programs += [[name + '-' + layout, [command, chunk_layouts[layout]], [objects, foreign_library], []]]
  endforeach
endforeach

# Code that we did not write. It is slow to compile, so each part meets one compiler, where there are two.

googletest_folder = '/usr/src/googletest/googletest'
googletest_args = ['-I' + googletest_folder, '-isystem', googletest_folder / 'include']
foreach sample : ['sample1', 'sample1_unittest', 'sample2', 'sample2_unittest', 'sample3_unittest', 'sample6_unittest']
  googletest_args += ['-include', googletest_folder / 'samples' / sample + '.cc']
endforeach

sqlite_dep = dependency('sqlite3', required: false)
real_code = [
  # compiler, source, flags
  ['clang', 'text_cases.cpp', ['-O1']],
]
real_code_libraries = []
if sqlite_dep.found()
  real_code += [['gcc', 'library_cases.cpp', ['-O2']]]
  real_code_libraries += ['-lsqlite3', '-lz']
else
  warning('without libsqlite3-dev, no test calls SQLite or zlib on linked stacks')
endif
if fs.is_dir(googletest_folder)
  real_code += [
    ['gcc', googletest_folder / 'src/gtest-all.cc', ['-O1', '-w', googletest_args]],
    ['clang', 'googletest_cases.cpp', ['-O0', '-isystem', googletest_folder / 'include']],
  ]
else
  warning('without the package googletest, no test compiles its sources for linked stacks')
endif

objects = []
foreach part : real_code
  objects += custom_target(
    input: part[1],
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    command: [linked_compilers.get(part[0], driver_command), linked_args, '-g0', part[2], linked_compile],
    depends: driver_compile_needs,
  )
endforeach
foreach layout : ['tight', 'default']
  linked_programs += [['real-code-' + layout, [driver_command, chunk_layouts[layout]], objects, real_code_libraries]]
endforeach

observed_programs = {}
foreach program : linked_programs
  name = program[0]
  built = custom_target(
    input: [linked_harness, program[2]],
    output: name,
    command: [program[1], '@INPUT@', program[3], '-Wl,-rpath,$ORIGIN', '-o', '@OUTPUT@'],
    depends: [driver_link_needs, loaded_plugin],
    build_by_default: true,
  )
  # Only without guards are chunks side by side, as in production.
  test(
    name,
    find_program('env'),
    args: [name == 'gcc-O2-default' ? [] : 'LDB_GUARD_CHUNKS=1', built],
    suite: 'linked',
    timeout: linked_timeout_seconds,
  )
  # Under LDB_TICK=0 every frame logs itself, from whatever is left of its chunk. Without the counter that takes the most.
  test(
    name + '-logging',
    find_program('env'),
    args: [
      ['LDB_GUARD_CHUNKS=1', 'LDB_PROFILE=1', 'LDB_OUTPUT=/dev/null', 'LDB_TICK=0'],
      name.endswith('tight') ? 'LDB_CLOCK=monotonic' : [],
      built,
    ],
    suite: 'linked',
    timeout: linked_timeout_seconds,
  )
  observed_programs += {name: built}
endforeach

observed_paths = {}
observed_targets = []
foreach variable, names : {
  'UNOPTIMISED_PROGRAMS': ['gcc-O0-plain', 'clang-O0-tight'],
  'OPTIMISED_PROGRAMS': ['gcc-O2-default', 'clang-O2-tight'],
}
  paths = []
  foreach name : names
    if name in observed_programs
      paths += observed_programs[name].full_path()
      observed_targets += observed_programs[name]
    endif
  endforeach
  observed_paths += {variable: ':'.join(paths)}
endforeach

test(
  'observers',
  find_program('python3'),
  args: files('observers_test.py'),
  env: observed_paths + {'LDBPROF': ldbprof.full_path()},
  depends: [observed_targets, ldbprof],
  suite: 'linked',
  timeout: linked_timeout_seconds,
)

if has_gcc_plugin
  test(
    'refusals',
    find_program('python3'),
    args: [files('refusals_test.py'), drivers['ldb-cc']],
    env: {'LDB_CXX': gxx.full_path(), 'LDB_CC': ''},
    depends: driver_compile_needs,
    suite: 'linked',
    timeout: linked_timeout_seconds,
  )
endif

# Never built. It gives clang-tidy and editors the flags, which a custom target does not.
static_library(
  'linked-test-flags',
  linked_cases,
  ['googletest_cases.cpp', 'harness.cpp', 'library_cases.cpp', 'nested_function_cases.cpp', 'plugin.cpp', 'text_cases.cpp'],
  cpp_args: '-Wno-vla',
  include_directories: source_root,
  implicit_include_directories: false,
  dependencies: ldbrt_dep,
  build_by_default: false,
)
