# It calls nothing in ldbrt, so a program on linked stacks, which has the runtime in itself, can use it too.
openssl_dep = dependency('openssl', version: '>= 3.0', required: get_option('tls'))
has_tls = openssl_dep.found()
summary('TLS', has_tls, bool_yn: true)

if has_tls
  ldbrt_tls = shared_library(
    'ldbrt-tls',
    ['context.cpp', 'errors.cpp', 'session.cpp'],
    include_directories: [source_root, public_includes],
    implicit_include_directories: false,
    cpp_args: user_args,
    dependencies: openssl_dep,
    version: meson.project_version(),
    install: true,
  )
  ldbrt_tls_dep = declare_dependency(link_with: ldbrt_tls, dependencies: ldbrt_dep)
  meson.override_dependency('ldbrt-tls', ldbrt_tls_dep)
  pkgconfig.generate(
    name: 'ldbrt-tls',
    description: 'TLS streams for ldb, on OpenSSL',
    version: meson.project_version(),
    requires: 'ldbrt',
    libraries: ['-L${libdir}', '-lldbrt-tls'],
  )
endif
