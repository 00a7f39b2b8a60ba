project(
  'ldb',
  'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0.0',
  default_options: ['cpp_std=c++20', 'buildtype=debugoptimized', 'warning_level=2'],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('ldb runs on Linux on x86-64 only')
endif

cxx = meson.get_compiler('cpp')
fs = import('fs')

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
