#!/bin/sh
# Usage: check_trace.sh LDBPROF PROGRAM [ARGUMENT...]
# Runs the program under the profiler, and has ldbprof check the trace. A failure keeps the trace.
set -u
ldbprof=$1
shift
folder=$(mktemp -d) || exit 1

LDB_PROFILE=1 LDB_OUTPUT="$folder/trace.ldb" LDB_BUFFER=512M LDB_PROF="$ldbprof" "$@" &&
  "$ldbprof" check "$folder/trace.ldb"
status=$?

if [ "$status" -ne 0 ] && [ -e "$folder/trace.ldb" ]; then
  echo "The trace is kept in $folder/trace.ldb" >&2
else
  rm -r "$folder"
fi
exit "$status"
