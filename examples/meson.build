# ldb-c++ builds the examples. kvstore/ has no meson.build of its own: its build folder would take the program's name.

kvstore_sources = files(
  'kvstore/commands.cpp',
  'kvstore/kvstore.cpp',
  'kvstore/main.cpp',
  'kvstore/options.cpp',
  'kvstore/resp.cpp',
)

kvstore_objects = []
foreach source : kvstore_sources
  kvstore_objects += custom_target(
    input: source,
    output: 'kvstore_@BASENAME@.o',
    depfile: 'kvstore_@BASENAME@.d',
    command: [driver_command, driver_compile],
    depends: driver_compile_needs,
  )
endforeach

kvstore = custom_target(
  input: kvstore_objects,
  output: 'kvstore',
  command: [driver_command, driver_link],
  depends: driver_link_needs,
  build_by_default: true,
)

# Never built. It gives clang-tidy and editors the flags, which a custom target does not.
static_library('examples-flags', kvstore_sources, dependencies: ldbrt_dep, implicit_include_directories: false, build_by_default: false)

open_loop = executable('open_loop', 'open_loop.cpp', implicit_include_directories: false)

subdir('gallery')
