perfetto_lib = static_library(
  'ldb-perfetto',
  [
    'call_tracks.cpp',
    'labels.cpp',
    'packet_writer.cpp',
    'request_tracks.cpp',
    'survey.cpp',
    'system_tracks.cpp',
    'timeline.cpp',
    'tracks.cpp',
    'turn_tracks.cpp',
    'zone_tracks.cpp',
  ],
  implicit_include_directories: false,
  dependencies: [export_dep, fmt_dep],
)
