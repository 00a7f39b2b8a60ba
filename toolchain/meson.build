support_folder = get_option('libdir') / 'ldbrt'

# The plugins. A compiler loads them, so they take no sanitizer. The one for the build's own compiler is what the
# runtime for linked stacks is built with.

wants_linked = get_option('linked_stacks').disable_auto_if(get_option('b_sanitize') != 'none')
plugin_options = ['b_sanitize=none', 'b_lto=false', 'b_coverage=false', 'cpp_rtti=false', 'debug=false', 'optimization=1']
plugins = []

gxx = cxx.get_id() == 'gcc' ? find_program(cxx.cmd_array()[-1]) : find_program('g++', required: false)
gcc_headers = gxx.found() ? run_command(gxx, '-print-file-name=plugin', check: true).stdout().strip() / 'include' : ''
has_gcc_plugin = wants_linked.allowed() and gxx.found() and fs.exists(gcc_headers / 'gcc-plugin.h')
if has_gcc_plugin
  plugins += shared_module(
    'ldb_gcc',
    ['plugins/gcc_frames.cpp', 'plugins/gcc_plugin.cpp', 'plugins/gcc_stacks.cpp'],
    name_prefix: '',
    include_directories: source_root,
    implicit_include_directories: false,
    cpp_args: ['-isystem', gcc_headers],
    override_options: plugin_options + ['unity=off'],  # no standard header may follow GCC's own
    install: true,
    install_dir: support_folder,
  )
endif

llvm_config = find_program('llvm-config-19', required: false)
llvm_headers = llvm_config.found() ? run_command(llvm_config, '--includedir', check: true).stdout().strip() : ''
has_llvm_plugin = get_option('clang_plugin').disable_auto_if(wants_linked.disabled()).require(
  llvm_config.found() and fs.exists(llvm_headers / 'llvm/Passes/PassPlugin.h'),
  error_message: 'it needs llvm-19-dev',
).allowed()
if has_llvm_plugin
  plugins += shared_module(
    'ldb_llvm',
    ['plugins/llvm_frames.cpp', 'plugins/llvm_plugin.cpp', 'plugins/llvm_stacks.cpp'],
    name_prefix: '',
    include_directories: source_root,
    implicit_include_directories: false,
    cpp_args: ['-isystem', llvm_headers],
    override_options: plugin_options,
    install: true,
    install_dir: support_folder,
  )
endif

has_linked_library = wants_linked.require(
  cxx.get_id() == 'gcc' ? has_gcc_plugin : has_llvm_plugin and cxx.version().startswith('19.'),
  error_message: 'it needs g++ with gcc-12-plugin-dev, or clang 19 with llvm-19-dev',
).allowed()
summary({'Linked stacks': has_linked_library, 'Plugin for GCC': has_gcc_plugin, 'Plugin for clang': has_llvm_plugin}, bool_yn: true)

# The drivers.

driver_config = configuration_data({'has_linked_library': has_linked_library.to_string()})
driver_config.set_quoted('compiler', find_program(cxx.cmd_array()[-1]).full_path())
driver_config.set_quoted('source_folder', meson.project_source_root())
driver_config.set_quoted('guarded_library', get_option('default_library') == 'static' ? 'libldbrt.a' : 'libldbrt.so')
driver_config.set_quoted(
  'gcc_version',
  has_gcc_plugin ? run_command(gxx, '-dumpversion', check: true).stdout().strip().split('.')[0] : '',
)
driver_config.set_quoted('sanitizers', get_option('b_sanitize') == 'none' ? '' : get_option('b_sanitize'))
driver_config.set_quoted('llvm_version', has_llvm_plugin ? '19' : '')
foreach folder : ['libdir', 'includedir']
  driver_config.set_quoted(
    'bindir_to_' + folder,
    run_command('realpath', '-ms', '--relative-to=' + bindir, get_option('prefix') / get_option(folder), check: true).stdout().strip(),
  )
endforeach
configure_file(input: 'driver_config.hpp.in', output: 'driver_config.hpp', configuration: driver_config)
exports = fs.copyfile('exports.list', install: true, install_dir: support_folder)

driver_dep = declare_dependency(
  link_with: static_library(
    'ldb-driver',
    [
      'driver/checkpoint_text.cpp',
      'driver/compiler.cpp',
      'driver/finish.cpp',
      'driver/installation.cpp',
      'driver/invocation.cpp',
      'driver/options.cpp',
      'driver/plan.cpp',
      'driver/process.cpp',
      'driver/response_files.cpp',
    ],
    implicit_include_directories: false,
    dependencies: [base_dep, checkpoints_dep, short_name_dep, text_dep, fmt_dep],
    override_options: ['optimization=1'],  # it mostly waits for the compiler
  ),
  dependencies: [base_dep, checkpoints_dep, text_dep],
)

drivers = {}
foreach name, language : {'ldb-c++': 'cxx', 'ldb-cc': 'c'}
  drivers += {
    name: executable(
      name,
      'driver/main.cpp',
      cpp_args: '-DLDB_DRIVER_LANGUAGE=' + language,
      implicit_include_directories: false,
      dependencies: driver_dep,
      install: true,
    ),
  }
endforeach

archivers = []
foreach tool : ['gcc-ar', 'gcc-ranlib', 'llvm-ar-19', 'llvm-ranlib-19']
  archivers += fs.copyfile('driver/archiver.sh', 'ldb-' + tool, install: true, install_dir: get_option('bindir'))
endforeach

# Meson knows one C++ compiler a build, so whatever the driver builds is a custom target with these flags.

driver_args = ['-std=c++20', '-Wall', '-Wextra'] + get_option('cpp_args')
if get_option('optimization') != 'plain'
  driver_args += '-O' + get_option('optimization')
endif
if get_option('debug')
  driver_args += '-g'
endif
if get_option('werror')
  driver_args += '-Werror'
endif
if get_option('b_sanitize') != 'none'
  driver_args += '-fsanitize=' + get_option('b_sanitize')
endif
driver_command = [find_program('env'), 'LDB_CXX=' + ' '.join(cxx.cmd_array()), drivers['ldb-c++']]
driver_compile = [driver_args, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
driver_link = [driver_args, get_option('cpp_link_args'), '@INPUT@', '-o', '@OUTPUT@']
driver_compile_needs = [drivers['ldb-c++'], plugins]
driver_link_needs = [driver_compile_needs, ldbrt, ldbrt_malloc, exports]

# The runtime, built again for linked stacks.

if has_linked_library
  includes = []
  foreach folder, names : linked_runtime_sources
    foreach name : names
      includes += '#include "@0@"'.format(folder / name)
    endforeach
  endforeach
  whole_runtime = configure_file(
    input: 'whole_runtime.cpp.in',
    output: 'whole_runtime.cpp',
    configuration: {'includes': '\n'.join(includes)},
  )

  linked_objects = []
  foreach source : [whole_runtime] + linked_assembly + recorder_assembly
    linked_objects += custom_target(
      input: source,
      output: '@BASENAME@.o',
      depfile: '@BASENAME@.d',
      command: [driver_command, '-I' + meson.project_source_root(), linked_runtime_args, driver_compile],
      depends: driver_compile_needs,
    )
  endforeach
  # Never built. It gives clang-tidy and editors the flags, which a custom target does not.
  static_library(
    'linked-flags',
    linked_stacks_sources,
    cpp_args: '-DLDB_LINKED_STACKS',
    dependencies: base_dep,
    implicit_include_directories: false,
    build_by_default: false,
  )
  driver_link_needs += static_library('ldbrt-linked', linked_objects, link_whole: inference_lib, install: true, install_dir: support_folder)
endif

# For gdb and CMake.

install_data('gdb/ldb_gdb.py', install_dir: get_option('datadir') / 'ldbrt')

cmake_folder = get_option('libdir') / 'cmake/ldbrt'
cmake_config = configuration_data({
  'version': meson.project_version(),
  'library': get_option('default_library') == 'static' ? 'libldbrt.a' : 'libldbrt.so',
  'is_static': get_option('default_library') == 'static' ? 'TRUE' : 'FALSE',
  'user_args': ';'.join(user_args),
})
foreach folder : ['bindir', 'includedir']
  cmake_config.set(
    'libdir_to_' + folder,
    run_command('realpath', '-ms', '--relative-to=' + libdir, get_option('prefix') / get_option(folder), check: true).stdout().strip(),
  )
endforeach
foreach name : ['ldbrtConfig.cmake', 'ldbrtConfigVersion.cmake']
  configure_file(
    input: 'cmake' / name + '.in',
    output: name,
    format: 'cmake@',
    configuration: cmake_config,
    install_dir: cmake_folder,
  )
endforeach
