driver_tests = executable(
  'driver_tests',
  ['driver_test.cpp', 'image_test.cpp', '../fuzz/tiny_program.cpp'],
  implicit_include_directories: false,
  dependencies: [driver_dep, gtest_dep, rapidcheck_dep],
  override_options: ['optimization=0', 'debug=false'],
)
test('driver', driver_tests, env: {'RC_PARAMS': 'seed=1'}, suite: 'toolchain', timeout: 60)

# A sanitized library needs a sanitized program, and these are about linked stacks.
if has_linked_library and get_option('b_sanitize') == 'none'
  compilers = has_gcc_plugin ? [gxx.full_path()] : []
  clangxx = find_program('clang++-19', required: false)
  if has_llvm_plugin and clangxx.found()
    compilers += clangxx.full_path()
  endif

  foreach name : ['build_systems', 'command_line']
    test(
      name,
      find_program('python3'),
      args: files(name + '_test.py'),
      env: {'DRIVERS': meson.project_build_root() / 'toolchain', 'COMPILERS': ':'.join(compilers), 'PYTHONDONTWRITEBYTECODE': '1'},
      depends: [driver_link_needs, drivers['ldb-cc'], archivers],
      suite: 'toolchain',
      timeout: 600,
    )
  endforeach
endif
