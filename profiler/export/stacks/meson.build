stack_profile_lib = static_library(
  'ldb-stack-profile',
  ['folded.cpp', 'pprof.cpp', 'stack_profile.cpp'],
  implicit_include_directories: false,
  dependencies: [export_dep, zlib_dep],
)
