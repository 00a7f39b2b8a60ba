test(
  'resp',
  executable(
    'resp_test',
    ['resp_test.cpp', '../../examples/kvstore/resp.cpp'],
    dependencies: [gtest_dep, rapidcheck_dep],
    include_directories: source_root,
    implicit_include_directories: false,
  ),
  env: {'RC_PARAMS': 'seed=1 max_success=1000'},
  suite: 'examples',
  timeout: 120,
)

python3 = find_program('python3')

foreach backend : ['uring', 'epoll']
  foreach workers : ['1', '2', '8']
    foreach subject : ['protocol', 'process', 'profile']
      test(
        f'kvstore_@subject@ @backend@ @workers@',
        python3,
        args: ['-B', files(f'kvstore_@subject@_test.py')],
        env: {
          'KVSTORE': kvstore.full_path(),
          'LDBPROF': ldbprof.full_path(),
          'OPEN_LOOP': open_loop.full_path(),
          'LDB_IO': backend,
          'LDB_WORKERS': workers,
        },
        depends: [kvstore, ldbprof, open_loop],
        # Beside other tests, the true cause of a slow request might be them.
        is_parallel: subject != 'profile',
        suite: 'examples',
        timeout: 300,
      )
    endforeach
  endforeach
endforeach

test(
  'http',
  executable(
    'http_test',
    ['http_test.cpp', '../../examples/knot/http.cpp'],
    dependencies: gtest_dep,
    include_directories: source_root,
    implicit_include_directories: false,
  ),
  suite: 'examples',
  timeout: 120,
)

foreach name, build : {'uring': knot, 'epoll': knot, 'pthreads': knot_pthreads}
  foreach subject : ['protocol', 'process']
    test(
      f'knot_@subject@ @name@',
      python3,
      args: ['-B', files(f'knot_@subject@_test.py')],
      env: {'KNOT': build.full_path(), 'LDBPROF': ldbprof.full_path(), 'LDB_IO': name, 'LDB_WORKERS': '2'},
      depends: [build, ldbprof],
      suite: 'examples',
      timeout: 300,
    )
  endforeach
endforeach

if hiredis_dep.found()
  test(
    'redis_client',
    python3,
    args: ['-B', files('redis_client_test.py')],
    env: {'REDIS_CLIENT': redis_client.full_path()},
    depends: redis_client,
    suite: 'examples',
    timeout: 300,
  )
endif

# The gallery again, as pkg-config would build it.
plain_gallery_library = static_library('gallery', '../../examples/gallery/gallery.cpp', dependencies: ldbrt_dep, implicit_include_directories: false)
plain_gallery = []
foreach name : gallery_names
  plain_gallery += executable(
    name,
    f'../../examples/gallery/@name@.cpp',
    link_with: plain_gallery_library,
    dependencies: ldbrt_dep,
    implicit_include_directories: false,
  )
endforeach

test(
  'gallery',
  python3,
  args: ['-B', files('gallery_test.py')],
  env: {
    'GALLERY': meson.project_build_root() / 'examples/gallery',
    'PLAIN_GALLERY': meson.current_build_dir(),
    'SANITIZERS': get_option('b_sanitize'),
    'LDBPROF': ldbprof.full_path(),
  },
  depends: [gallery_programs, plain_gallery, ldbprof],
  is_parallel: false,
  suite: 'examples',
  timeout: 600,
)
