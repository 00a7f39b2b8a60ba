project(
  'ldb',
  'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0.0',
  # Most of a file's time goes on its headers, so a target's files are compiled together. -Dunity=off rebuilds less.
  default_options: ['cpp_std=c++20', 'buildtype=debugoptimized', 'warning_level=2', 'unity=on', 'unity_size=16'],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('ldb runs on Linux on x86-64 only')
endif

cxx = meson.get_compiler('cpp')
fs = import('fs')

# g++ takes a source file that is included for a header.
unity_args = cxx.get_id() == 'gcc' ? ['-Wno-subobject-linkage'] : []
add_project_arguments(unity_args, language: 'cpp')

# Sources include each other by their path from here. Every target sets implicit_include_directories: false, so that
# no folder of ours can hide a system header.
source_root = include_directories('.')

subdir('base')
subdir('stacks')
subdir('profiler')
subdir('profiler/recorder')
subdir('sched')
subdir('runtime')
subdir('toolchain')

if get_option('examples')
  subdir('examples')
endif

if get_option('benchmarks')
  subdir('bench')
endif

if get_option('tests')
  subdir('tests')
endif

if get_option('tests') or get_option('fuzzers')
  subdir('tests/fuzz')
endif
