common_stacks_names = ['context.cpp', 'guard.cpp', 'sanitizer.cpp']
guarded_stacks_sources = files(common_stacks_names + ['guarded/frame_walk.cpp', 'guarded/guarded_pool.cpp', 'x86_64/switch.S'])

linked_stacks_names = ['linked/chunk_pool.cpp', 'linked/frame_walk.cpp', 'linked/library_hooks.cpp', 'linked/linked_pool.cpp']
linked_stacks_sources = files(linked_stacks_names)
linked_assembly = files('x86_64/chunk_jumps.S', 'x86_64/morestack.S', 'x86_64/switch.S')

# The post-link step.
libelf_dep = dependency('libelf')
checkpoints_dep = declare_dependency(
  link_with: static_library(
    'ldb-checkpoints',
    [
      'checkpoints/call_graph.cpp',
      'checkpoints/image.cpp',
      'checkpoints/known_callees.cpp',
      'checkpoints/post_link.cpp',
      'checkpoints/program.cpp',
      'checkpoints/x86_64/branches.cpp',
      'checkpoints/x86_64/patcher.cpp',
    ],
    include_directories: source_root,
    implicit_include_directories: false,
    dependencies: libelf_dep,
  ),
  include_directories: source_root,
  dependencies: libelf_dep,
)
