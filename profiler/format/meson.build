zlib_dep = dependency('zlib')

format_writing_names = ['block.cpp', 'event.cpp', 'writer.cpp']

format_lib = static_library(
  'ldb-format',
  format_writing_names + ['reader.cpp'],
  include_directories: source_root,
  implicit_include_directories: false,
  dependencies: zlib_dep,
  pic: true,
)

format_dep = declare_dependency(link_with: format_lib, include_directories: source_root, dependencies: zlib_dep)
