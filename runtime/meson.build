runtime_names = [
  'blocking_pool.cpp',
  'fs/file.cpp',
  'fs/medium.cpp',
  'fs/open_file.cpp',
  'fs/page_cache.cpp',
  'fs/send_file.cpp',
  'fs/slow_calls.cpp',
  'io/backend.cpp',
  'io/buffer_pool.cpp',
  'io/descriptor.cpp',
  'io/epoll_set.cpp',
  'io/operations.cpp',
  'io/provided_buffers.cpp',
  'io/race_order.cpp',
  'io/reception.cpp',
  'io/signals.cpp',
  'io/uring_queues.cpp',
  'io/uring_reactor.cpp',
  'local.cpp',
  'net/address.cpp',
  'net/listener.cpp',
  'net/sockets.cpp',
  'net/stream.cpp',
  'net/udp_socket.cpp',
  'profiling/control.cpp',
  'profiling/control_requests.cpp',
  'profiling/dumps.cpp',
  'profiling/graph_output.cpp',
  'profiling/ldbprof.cpp',
  'profiling/profiler.cpp',
  'profiling/roster.cpp',
  'profiling/session.cpp',
  'profiling/thread_list.cpp',
  'profiling/trace_paths.cpp',
  'profiling/watchdog.cpp',
  'profiling/zones.cpp',
  'request.cpp',
  'result.cpp',
  'runtime.cpp',
  'scope.cpp',
  'settings.cpp',
  'support.cpp',
  'sync/barrier.cpp',
  'sync/channel.cpp',
  'sync/condition_variable.cpp',
  'sync/latch.cpp',
  'sync/lock_events.cpp',
  'sync/mutex.cpp',
  'sync/once.cpp',
  'sync/semaphore.cpp',
  'sync/shared_mutex.cpp',
  'this_thread.cpp',
  'thread.cpp',
]

threads_dep = dependency('threads')
liburing_dep = dependency('liburing', version: '>= 2.3')

# Linked in, so that a switch is a direct jump.
boost_context_dep = dependency('boost', modules: ['context'], version: '>= 1.74', static: true)

public_includes = [include_directories('../base/include', 'include'), sched_includes]

# Call chains need frame pointers, and a guard catches a large frame only if the compiler probes it.
user_args = ['-fno-omit-frame-pointer', '-fstack-clash-protection']

bindir = get_option('prefix') / get_option('bindir')
libdir = get_option('prefix') / get_option('libdir')
libdir_to_bindir = run_command('realpath', '-ms', '--relative-to=' + libdir, bindir, check: true).stdout().strip()

# The hot paths cross the layers, and so the files: their entry points are marked flatten, and the rare branches under
# them noinline. A static library stays plain, for any compiler to link.
whole_library_args = []
if cxx.get_id() == 'gcc' and get_option('default_library') == 'shared' and get_option('optimization') != '0'
  # Pairing two pointers into one vector store only delays them.
  whole_library_args = ['-flto=auto', '-fno-tree-slp-vectorize']
endif

ldbrt = library(
  'ldbrt',
  guarded_stacks_sources + recorder_sources + sched_sources + files(runtime_names),
  include_directories: [source_root, public_includes],
  implicit_include_directories: false,
  cpp_args: user_args + whole_library_args + [
    '-includeldb/detail/errno.hpp',  # any of its functions may be inlined into one that parks
    '-fno-semantic-interposition',
    '-fno-plt',
    '-DLDBRT_BINDIR="@0@"'.format(bindir),
    '-DLDBRT_LIBDIR_TO_BINDIR="@0@"'.format(libdir_to_bindir),
  ],
  link_args: whole_library_args + [
    '-Wl,-Bsymbolic-functions',
    '-Wl,--exclude-libs,libboost_context.a',
    '-Wl,-z,now',
    '-Wl,-z,nodelete',  # its kernel threads and handlers outlive a dlclose()
  ],
  link_whole: [base_lib, format_lib, inference_lib],
  dependencies: [threads_dep, liburing_dep, boost_context_dep, zlib_dep],
  version: meson.project_version(),
  install: true,
)

# toolchain/ builds these, with ldb-c++.
linked_runtime_sources = {
  'base': base_names,
  'stacks': common_stacks_names + linked_stacks_names,
  'profiler/format': format_writing_names,
  'profiler/recorder': recorder_names,
  'sched': sched_names,
  'runtime': runtime_names,
}
linked_runtime_args = ['-DLDB_LINKED_STACKS', '-DLDBRT_BINDIR="@0@"'.format(bindir), '-fPIE', '--ldb-frames=off', unity_args]
if cxx.get_id() == 'gcc'
  linked_runtime_args += ['-fno-tree-slp-vectorize', '-fno-devirtualize-speculatively']
endif

ldbrt_dep = declare_dependency(
  link_with: ldbrt,
  include_directories: public_includes,
  compile_args: user_args,
  dependencies: threads_dep,
)

# It replaces the program's allocator, so it must stay even in a program that calls none of it by name. libstdc++ comes
# first, for its operator new. A sanitizer brings an allocator of its own.
mimalloc_link_args = []
malloc_link_args = []
installed_malloc_link_args = []
ldbrt_malloc = []
if get_option('b_sanitize') == 'none'
  mimalloc_link_args = ['-Wl,--push-state,--no-as-needed,-lstdc++,-lmimalloc,--pop-state']
  keep_malloc = '--push-state,--no-as-needed,-lstdc++,-lldbrt-malloc,--pop-state'
  malloc_link_args = ['-L' + meson.current_build_dir(), '-Wl,' + keep_malloc]
  # The folder is inside the flag, because Meson and CMake drop a -L of pkg-config's once they have resolved each -l.
  installed_malloc_link_args = ['-Wl,-L,${libdir},-rpath,${libdir},' + keep_malloc]
  cxx.find_library('mimalloc')
  ldbrt_malloc = shared_library(
    'ldbrt-malloc',
    'malloc/malloc.cpp',
    include_directories: base_includes,
    implicit_include_directories: false,
    cpp_args: user_args + ['-fno-builtin', '-fno-plt', '-fno-semantic-interposition'],
    link_args: mimalloc_link_args + ['-Wl,-z,now'],
    version: meson.project_version(),
    install: true,
  )
endif
ldbrt_malloc_dep = declare_dependency(link_with: ldbrt_malloc, link_args: malloc_link_args)

# For the peers of the benchmarks: the same allocator, without the counting.
mimalloc_dep = declare_dependency(link_args: mimalloc_link_args)

install_subdir('include/ldb', install_dir: get_option('includedir'))

# pkgconf joins a -Wl flag with a -Wl or -pthread beside it, and then does not escape the spaces in its path.
pkgconfig = import('pkgconfig')
pkgconfig.generate(
  ldbrt,
  name: 'ldbrt',
  description: 'An M:N thread runtime for C++ servers that can say why a request was slow',
  extra_cflags: user_args + ['-pthread'],
  libraries: ['-Wl,-rpath,${libdir}', '-lpthread'],
)
pkgconfig.generate(
  name: 'ldbrt-malloc',
  description: 'mimalloc as the allocator of a program on ldb, with the count of memory that its scheduler needs',
  version: meson.project_version(),
  libraries: installed_malloc_link_args,
)

meson.override_dependency('ldbrt', ldbrt_dep)
meson.override_dependency('ldbrt-malloc', ldbrt_malloc_dep)

subdir('tls')
