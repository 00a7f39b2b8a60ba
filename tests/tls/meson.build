tls_peers = [executable('plain', 'peer.cpp', dependencies: ldbrt_tls_dep, implicit_include_directories: false)]
if has_linked_library
  tls_folder = meson.project_build_root() / 'runtime/tls'
  tls_peers += custom_target(
    input: 'peer.cpp',
    output: 'linked',
    depfile: 'linked.d',
    command: [
      driver_command, '-O1', '-MD', '-MF', '@DEPFILE@', '@INPUT@', ldbrt_tls, '-Wl,-rpath,' + tls_folder,
      '-o', '@OUTPUT@',
    ],
    depends: driver_link_needs,
    build_by_default: true,
  )
endif

tls_peer_paths = []
foreach peer : tls_peers
  tls_peer_paths += peer.full_path()
endforeach
test(
  'tls',
  find_program('python3'),
  args: ['-B', files('tls_test.py')],
  env: {'PEERS': ':'.join(tls_peer_paths)},
  depends: tls_peers,
  suite: 'tls',
  timeout: 600,
)
