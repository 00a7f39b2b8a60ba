recorder_names = [
  'arrival_watch.cpp',
  'call_log.cpp',
  'definition_feed.cpp',
  'detail_feed.cpp',
  'dictionary.cpp',
  'event_ring.cpp',
  'frame_reader.cpp',
  'intern_table.cpp',
  'kernel_switches.cpp',
  'loaded_modules.cpp',
  'own_memory.cpp',
  'probe.cpp',
  'recorder.cpp',
  'sampler.cpp',
  'scanner.cpp',
  'stop_watcher.cpp',
  'zone_buffers.cpp',
]
recorder_assembly = files('x86_64/log_call.S')
recorder_sources = files(recorder_names) + recorder_assembly
