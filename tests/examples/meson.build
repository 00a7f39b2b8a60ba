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
          'LDB_IO': backend,
          'LDB_WORKERS': workers,
        },
        depends: [kvstore, ldbprof],
        # Beside other tests, the true cause of a slow request might be them.
        is_parallel: subject != 'profile',
        suite: 'examples',
        timeout: 300,
      )
    endforeach
  endforeach
endforeach
