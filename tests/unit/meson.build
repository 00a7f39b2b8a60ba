# These reach behind the public interface.
unit_tests = executable(
  'unit_tests',
  [
    '../../stacks/linked/chunk_pool.cpp',
    'arrival_watch_test.cpp',
    'call_graph_test.cpp',
    'chunk_pool_test.cpp',
    'cpu_count_test.cpp',
    'detail_test.cpp',
    'event_ring_test.cpp',
    'idle_workers_test.cpp',
    'intern_table_test.cpp',
    'recorder_test.cpp',
    'request_context_test.cpp',
    'run_queue_test.cpp',
    'settings_test.cpp',
    'guarded_pool_test.cpp',
    'timer_heap_test.cpp',
    'wait_slot_test.cpp',
  ],
  include_directories: source_root,
  implicit_include_directories: false,
  override_options: ['optimization=1', 'debug=false'],
  dependencies: [ldbrt_dep, checkpoints_dep, gtest_dep, rapidcheck_dep],
)

test('unit', unit_tests, env: {'RC_PARAMS': 'seed=1'}, suite: 'unit', timeout: 180)
