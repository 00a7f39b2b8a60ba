# The product's concurrent structures under Relacy. The headers in stand_ins/ hide the product's of the same path.
cxx.has_header('relacy/relacy.hpp', required: true)

# No sanitizer can follow Relacy's fibers.
model_options = ['b_sanitize=none', 'debug=false']

# The compiler's calls for ThreadSanitizer go to the checker instead, which so sees every plain access too.
model_subject_args = ['-fsanitize=thread', '-fsized-deallocation', '-g1']
if cxx.get_id() == 'clang'
  model_subject_args += '-fno-inline'  # it leaves out the accesses to a local object's members that it has inlined
endif

model_subjects = static_library(
  'model-subjects',
  [
    'checker_check.cpp',
    'event_ring_check.cpp',
    'idle_check.cpp',
    'main.cpp',
    'mutex_check.cpp',
    'product.cpp',
    'run_queue_check.cpp',
    'stand_ins/definitions.cpp',
    'threads.cpp',
    'wait_slot_check.cpp',
    '../../stacks/x86_64/switch.S',
  ],
  include_directories: [include_directories('stand_ins'), source_root, public_includes],
  implicit_include_directories: false,
  cpp_args: model_subject_args,
  override_options: model_options + ['optimization=1'],
  dependencies: boost_context_dep,
)

# The checker comes first, so that where both have a copy of an inline function, the one without those calls is kept.
model_checks = executable(
  'model_checks',
  [
    'checker/check.cpp',
    'checker/kernel_threads.cpp',
    'checker/memory.cpp',
    'checker/orderings.cpp',
    'checker/search.cpp',
    'checker/system_calls.cpp',
  ],
  include_directories: source_root,
  implicit_include_directories: false,
  cpp_args: [
    '-fsized-deallocation',
    '-U_FORTIFY_SOURCE',  # it forbids a longjmp to another stack
    '-Wno-mismatched-new-delete',  # g++ sees the malloc in Relacy's operator new
  ],
  override_options: model_options + ['optimization=1'],
  link_whole: model_subjects,
  dependencies: boost_context_dep,
)

foreach name : ['checker', 'event_ring', 'idle', 'mutex', 'run_queue', 'wait_slot']
  test('model_' + name, model_checks, args: [meson.project_source_root(), name], suite: 'model', timeout: 300)
endforeach
