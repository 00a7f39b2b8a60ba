debugged = [executable('plain', 'subject.cpp', dependencies: ldbrt_dep, implicit_include_directories: false)]
if has_linked_library
  debugged += custom_target(
    input: 'subject.cpp',
    output: 'linked',
    depfile: 'linked.d',
    command: [driver_command, '-g', '-O2', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
    depends: driver_link_needs,
    build_by_default: true,
  )
endif

debugged_paths = []
foreach program : debugged
  debugged_paths += program.full_path()
endforeach

# A core file would take in a sanitizer's terabytes of shadow memory.
foreach name : get_option('b_sanitize') == 'none' ? ['watchdog', 'gdb'] : ['watchdog']
  test(
    name,
    find_program('python3'),
    args: ['-B', files(name + '_test.py')],
    env: {'SANITIZERS': get_option('b_sanitize'), 'PROGRAMS': ':'.join(debugged_paths), 'LDBPROF': ldbprof.full_path(), 'SOURCE_ROOT': meson.project_source_root()},
    depends: [debugged, ldbprof],
    suite: 'debugging',
    timeout: 600,
  )
endforeach
