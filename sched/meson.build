sched_includes = include_directories('include')

cxx.has_header('sys/sdt.h', required: true)

sched_names = [
  'blocking_graph.cpp',
  'census.cpp',
  'debugger_view.cpp',
  'gauge.cpp',
  'idle_workers.cpp',
  'lifecycle.cpp',
  'observer.cpp',
  'overflow.cpp',
  'park.cpp',
  'policy/forecasts.cpp',
  'policy/gate.cpp',
  'policy/graph_policy.cpp',
  'policy/slack.cpp',
  'run_queue.cpp',
  'scheduler.cpp',
  'thread.cpp',
  'thread_locals.cpp',
  'timer_heap.cpp',
  'tracepoints.cpp',
  'worker_loop.cpp',
  'worker_steal.cpp',
  'worker_steer.cpp',
  'worker_switch.cpp',
]
sched_sources = files(sched_names)

install_subdir('include/ldb', install_dir: get_option('includedir'))
