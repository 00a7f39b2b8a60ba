inference_names = ['prediction.cpp']

# Boost.Math is all headers.
boost_math_dep = dependency('boost', version: '>= 1.74')

inference_lib = static_library(
  'ldb-inference',
  inference_names,
  include_directories: source_root,
  implicit_include_directories: false,
  dependencies: boost_math_dep,
  pic: true,
)

inference_dep = declare_dependency(link_with: inference_lib, include_directories: source_root, dependencies: boost_math_dep)
