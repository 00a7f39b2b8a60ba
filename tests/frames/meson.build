# One program, built in each way that has code of its own, and profiled by frames_test.py.

frames_compilers = {'gcc': [find_program('env'), 'LDB_CXX=' + gxx.full_path(), drivers['ldb-c++']]}
if has_llvm_plugin and linked_clang.found()
  frames_compilers += {'clang': [find_program('env'), 'LDB_CXX=' + linked_clang.full_path(), drivers['ldb-c++']]}
endif

frames_builds = {
  'gcc-linked': ['-O2'],
  'gcc-guarded-lto-scan': ['-O2', '-flto', '--ldb-stacks=guarded', '--ldb-frames=scan'],
  'clang-guarded': ['-O2', '-fPIC', '--ldb-stacks=guarded'],
  'clang-linked-lto-scan': ['-O2', '-flto', '--ldb-frames=scan'],
}

frames_targets = [ldbprof]
frames_programs = []
foreach name, flags : frames_builds
  compiler = name.split('-')[0]
  if compiler in frames_compilers
    frames_targets += custom_target(
      input: 'subject.cpp',
      output: name,
      depfile: name + '.d',
      command: [frames_compilers[compiler], '-g', flags, '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
      depends: driver_link_needs,
      build_by_default: true,
    )
    frames_programs += name
  endif
endforeach

foreach compiler, command : frames_compilers
  frames_targets += custom_target(
    input: 'library.cpp',
    output: f'lib@compiler@.so',
    command: [command, '-g', '-O2', '-fPIC', '-shared', '@INPUT@', '-o', '@OUTPUT@'],
    depends: driver_link_needs,
    build_by_default: true,
  )
endforeach

frames_targets += executable('plain', 'subject.cpp', dependencies: ldbrt_dep, implicit_include_directories: false)

# Never built. It gives clang-tidy and editors the flags, which a custom target does not.
static_library('frames-test-flags', 'library.cpp', implicit_include_directories: false, build_by_default: false)

test(
  'frames',
  find_program('python3'),
  args: ['-B', files('frames_test.py')],
  env: {'FOLDER': meson.current_build_dir(), 'PROGRAMS': ' '.join(frames_programs), 'LDBPROF': ldbprof.full_path()},
  depends: frames_targets,
  is_parallel: false,  # it checks that time is put down to the right state
  suite: 'frames',
  timeout: 600,
)
