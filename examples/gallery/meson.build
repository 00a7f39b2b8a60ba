gallery_names = [
  'blocking_call',
  'drained_pool',
  'hog',
  'lock_chain',
  'overload',
  'rehash',
  'slow_child',
  'slow_downstream',
  'slow_reader',
  'slow_stage',
  'stopped',
]

gallery_objects = {}
foreach name : gallery_names + ['gallery']
  gallery_objects += {
    name: custom_target(
      input: name + '.cpp',
      output: name + '.o',
      depfile: name + '.d',
      command: [driver_command, driver_compile],
      depends: driver_compile_needs,
    ),
  }
endforeach

gallery_programs = []
foreach name : gallery_names
  gallery_programs += custom_target(
    input: [gallery_objects[name], gallery_objects['gallery']],
    output: name,
    command: [driver_command, driver_link],
    depends: driver_link_needs,
    build_by_default: true,
  )
endforeach
alias_target('gallery', gallery_programs)
