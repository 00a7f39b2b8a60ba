gtest_dep = dependency('gtest', main: true)
gmock_dep = dependency('gmock')
rapidcheck_dep = cxx.find_library('rapidcheck')

subdir('profiler')
subdir('export')
subdir('html')
subdir('unit')
subdir('model')
subdir('runtime')
subdir('soak')
subdir('policy')
subdir('always_on')
subdir('debugging')
subdir('project')
subdir('toolchain')

if get_option('b_sanitize') == 'none'
  subdir('sanitizers')
endif

if has_tls
  subdir('tls')
endif

if has_linked_library
  subdir('linked')
  if has_gcc_plugin
    subdir('frames')
  endif
endif

if get_option('examples')
  subdir('examples')
endif
