# The page's own files become strings in ldbprof. Meson reads them again when one changes.
page_files = {
  'MARKUP': ['page.html'],
  'STYLE': ['page.css', 'pictures.css'],
  'SCRIPT': [
    'elements.js',
    'data.js',
    'causes.js',
    'charts.js',
    'requests.js',
    'timeline.js',
    'flame.js',
    'graph.js',
    'main.js',
  ],
}
page_texts = configuration_data()
foreach part, names : page_files
  texts = []
  foreach name : names
    texts += fs.read('page' / name)
  endforeach
  page_texts.set(part, '\n'.join(texts))
endforeach

html_lib = static_library(
  'ldb-html',
  [
    'graph_data.cpp',
    'report_data.cpp',
    'report_html.cpp',
    'timeline_data.cpp',
  ],
  implicit_include_directories: false,
  dependencies: [export_dep, fmt_dep, json_dep],
)

# Apart, so that a change to the page compiles nothing else.
page_lib = static_library(
  'ldb-page',
  configure_file(input: 'page_files.cpp.in', output: 'page_files.cpp', configuration: page_texts),
  include_directories: source_root,
  implicit_include_directories: false,
)

html_dep = declare_dependency(link_with: [html_lib, page_lib], dependencies: export_dep)
