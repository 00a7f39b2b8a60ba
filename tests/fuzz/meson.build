fuzz_args = ['-DSAMPLES_FOLDER="@0@"'.format(meson.project_source_root() / 'tests/profiler/samples')]

# Each target's own sources, and what it links.
fuzz_targets = {
  'trace': [['trace_inputs.cpp', 'trace_target.cpp'], [analysis_dep, base_dep]],
  'report': [['trace_inputs.cpp', 'report_target.cpp'], [export_dep, base_dep]],
  'settings': [['settings_target.cpp', '../../runtime/settings.cpp'], [base_dep]],
  'elf': [['elf_target.cpp', 'tiny_program.cpp'], [checkpoints_dep]],
  'resp': [['resp_target.cpp', '../../examples/kvstore/resp.cpp'], []],
  'http': [['http_target.cpp', '../../examples/knot/http.cpp'], []],
}

if get_option('fuzzers')
  foreach name, parts : fuzz_targets
    executable(
      'fuzz-' + name,
      ['libfuzzer_main.cpp'] + parts[0],
      cpp_args: fuzz_args + [f'-DLDB_FUZZ_TARGET=@name@_target'],
      link_args: '-fsanitize=fuzzer',
      include_directories: [source_root, public_includes],
      implicit_include_directories: false,
      dependencies: parts[1],
    )
  endforeach
endif

if get_option('tests')
  replay_sources = ['replay.cpp']
  replay_deps = []
  foreach name, parts : fuzz_targets
    foreach source : parts[0]
      replay_sources += source in replay_sources ? [] : source
    endforeach
    replay_deps += parts[1]
  endforeach

  fuzz_replay = executable(
    'fuzz-replay',
    replay_sources,
    cpp_args: fuzz_args,
    include_directories: public_includes,
    implicit_include_directories: false,
    override_options: ['optimization=0', 'debug=false'],
    dependencies: replay_deps,
  )
  test('fuzz_replay', fuzz_replay, suite: 'fuzz', timeout: 120)

  # Never built. It gives clang-tidy and editors the flags.
  static_library(
    'libfuzzer-flags',
    'libfuzzer_main.cpp',
    cpp_args: '-DLDB_FUZZ_TARGET=trace_target',
    include_directories: source_root,
    implicit_include_directories: false,
    build_by_default: false,
  )
endif
