sanitizing_compilers = {'own': driver_command}
if find_program('clang++-19', required: false).found() and cxx.get_id() != 'clang'
  sanitizing_compilers += {'clang': [env_program, 'LDB_CXX=clang++-19', drivers['ldb-c++']]}
endif
sanitizer_flags = {'thread': '-fsanitize=thread', 'address': '-fsanitize=address,undefined'}
sanitized_args = ['-g', '--ldb-stacks=guarded', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@']

sanitized_subjects = []
sanitized_paths = []
foreach compiler, command : sanitizing_compilers
  foreach name, flag : sanitizer_flags
    subject = custom_target(
      input: 'subject.cpp',
      output: f'subject_@compiler@_@name@',
      depfile: f'subject_@compiler@_@name@.d',
      command: [command, flag, sanitized_args],
      depends: driver_link_needs,
      build_by_default: true,
    )
    sanitized_subjects += subject
    sanitized_paths += subject.full_path()
  endforeach
endforeach

# Never built. It gives clang-tidy and editors the flags.
static_library('sanitized-flags', 'subject.cpp', dependencies: ldbrt_dep, implicit_include_directories: false, build_by_default: false)

test(
  'reports',
  find_program('python3'),
  args: ['-B', files('reports_test.py')],
  env: {'PROGRAMS': ':'.join(sanitized_paths)},
  depends: sanitized_subjects,
  suite: 'sanitizers',
  timeout: 600,
)
