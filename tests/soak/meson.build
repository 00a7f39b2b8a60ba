soak_names = ['io_scenes.cpp', 'lock_scenes.cpp', 'main.cpp', 'thread_scenes.cpp']

soak_includes = []
foreach name : soak_names
  soak_includes += '#include "@0@"'.format(meson.current_source_dir() / name)
endforeach
soak_unit = configure_file(input: '../runtime/unit.cpp.in', output: 'soak.cpp', configuration: {'includes': '\n'.join(soak_includes)})

# It must not be instrumented, for a sanitizer's own start-up calls it.
soak_faults = shared_library(
  'soak-faults',
  'faults.cpp',
  include_directories: base_includes,
  implicit_include_directories: false,
  override_options: ['b_sanitize=none'],
)

soak_object = custom_target(
  input: soak_unit,
  output: 'soak.o',
  depfile: 'soak.d',
  command: [driver_command, '-I' + meson.project_source_root(), driver_compile, unity_args, '-O1', '-g1'],
  depends: driver_compile_needs,
)

# Never built. It gives clang-tidy and editors the flags.
static_library(
  'soak-flags',
  soak_unit,
  override_options: ['unity=off'],
  include_directories: source_root,
  implicit_include_directories: false,
  dependencies: ldbrt_dep,
  build_by_default: false,
)

soak_programs = []
foreach stacks, flags : link_flags_of_stacks
  soak_programs += custom_target(
    input: [soak_object, soak_faults],
    output: 'soak_' + stacks,
    command: [driver_command, flags, driver_link, '-Wl,-rpath,' + meson.current_build_dir()],
    depends: driver_link_needs,
    build_by_default: true,
  )
endforeach
alias_target('soak-programs', soak_programs, ldbprof)

test(
  'soak',
  find_program('python3'),
  args: ['-B', files('../../scripts/soak.py'), meson.project_build_root(), '--seed=1', '--time=6s', '--each=0.5s'],
  depends: [soak_programs, ldbprof],
  suite: 'runtime',
  timeout: 600,
)
