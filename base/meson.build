base_includes = [source_root, include_directories('include')]

base_names = ['cgroup.cpp', 'check.cpp', 'clock.cpp', 'cpu_count.cpp', 'errno.cpp', 'file.cpp', 'fork.cpp', 'quantity.cpp', 'service_thread.cpp', 'spin_lock.cpp']

base_lib = static_library(
  'ldb-base',
  base_names,
  include_directories: base_includes,
  implicit_include_directories: false,
  pic: true,
)

base_dep = declare_dependency(link_with: base_lib, include_directories: base_includes)

install_subdir('include/ldb', install_dir: get_option('includedir'))
