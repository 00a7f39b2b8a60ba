# Tests of whole processes, and of the source tree.
python = find_program('python3')

recorded = executable('recorded', 'recorded.cpp', implicit_include_directories: false, dependencies: [ldbrt_malloc_dep, ldbrt_dep])

# Never built. It gives clang-tidy and editors the flags of the program that distribution_test.py builds.
static_library('planted-flags', 'planted.cpp', implicit_include_directories: false, dependencies: ldbrt_dep, build_by_default: false)

project_environment = {
  'SOURCE_ROOT': meson.project_source_root(),
  'BUILD_ROOT': meson.project_build_root(),
  'RECORDED': recorded.full_path(),
  'LDBPROF': ldbprof.full_path(),
  'SANITIZERS': get_option('b_sanitize'),
  'PYTHONDONTWRITEBYTECODE': '1',
}

foreach name : ['install', 'layers', 'recording']
  test(
    name,
    python,
    args: files(name + '_test.py'),
    env: project_environment,
    depends: [recorded, ldbprof],
    is_parallel: name != 'recording',  # beside other tests, the true cause of a slow request might be them
    suite: 'project',
    timeout: 300,
  )
endforeach
