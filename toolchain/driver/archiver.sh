#!/bin/sh
# Installed as ldb-gcc-ar and the like. CMake takes the "ldb-" of ldb-c++ for a cross-compiler's prefix, and then looks
# for the archivers that LTO needs under that prefix alone.
exec "${0##*/ldb-}" "$@"
