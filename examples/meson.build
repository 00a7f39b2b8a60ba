# ldb-c++ builds the examples. A server's folder has no meson.build: its build folder would take the program's name.

kvstore_sources = files(
  'kvstore/commands.cpp',
  'kvstore/kvstore.cpp',
  'kvstore/main.cpp',
  'kvstore/options.cpp',
  'kvstore/resp.cpp',
)

knot_sources = files(
  'knot/cache.cpp',
  'knot/connection.cpp',
  'knot/http.cpp',
  'knot/main.cpp',
  'knot/options.cpp',
  'knot/response.cpp',
  'knot/sender.cpp',
  'knot/site.cpp',
)

servers = {}
foreach name, sources : {'kvstore': kvstore_sources, 'knot': knot_sources}
  objects = []
  foreach source : sources
    objects += custom_target(
      input: source,
      output: name + '_@BASENAME@.o',
      depfile: name + '_@BASENAME@.d',
      command: [driver_command, driver_compile],
      depends: driver_compile_needs,
    )
  endforeach
  servers += {
    name: custom_target(
      input: objects,
      output: name,
      command: [driver_command, driver_link],
      depends: driver_link_needs,
      build_by_default: true,
    ),
  }
endforeach
kvstore = servers['kvstore']
knot = servers['knot']

knot_pthreads = executable(
  'knot_pthreads',
  knot_sources + files('knot/platform_pthreads.cpp'),
  cpp_args: '-DKNOT_PTHREADS',
  dependencies: [threads_dep, mimalloc_dep],
  implicit_include_directories: false,
)

# Never built. They give clang-tidy and editors the flags, which a custom target does not.
static_library('examples-flags', kvstore_sources, dependencies: ldbrt_dep, implicit_include_directories: false, build_by_default: false)
static_library('knot-flags', knot_sources, dependencies: ldbrt_dep, implicit_include_directories: false, build_by_default: false)

open_loop = executable('open_loop', 'open_loop.cpp', implicit_include_directories: false)

hiredis_dep = dependency('hiredis', required: false)
if hiredis_dep.found()
  redis_client = executable('redis_client', 'redis_client.cpp', dependencies: [ldbrt_dep, hiredis_dep], implicit_include_directories: false)
endif

subdir('gallery')
