#!/usr/bin/env bash
# sanitize.sh BUILD [KIND]...: runs the tests under the sanitizers. Any report is a failure.
#
#   address, thread   ldb itself is instrumented, in a build of its own. With address comes undefined.
#   program           only the runtime's tests and the soak are, on an ordinary ldb, as a user's program would be
set -euo pipefail

build=$(realpath "$1")
shift
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
(($# > 0)) || set -- program address thread
for kind; do
  [[ $kind =~ ^(program|address|thread)$ ]] && continue
  echo "run: unknown kind '$kind'. The kinds are address, thread and program." >&2
  exit 2
done

export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
export TSAN_OPTIONS=atexit_sleep_ms=0

# test_library NAME SANITIZERS
test_library() {
  local own=$build/sanitize-$1
  [[ -f $own/build.ninja ]] ||
    meson setup "$own" "$root" -Db_sanitize="$2" -Db_lundef=false -Dtests=true -Doptimization=1
  python3 "$root/scripts/run_tests.py" "$own" --timeout-multiplier=4
}

# test_program SANITIZERS
test_program() {
  local own=$build/sanitize-program-${1%%,*} back_end workers
  local compiler=("$build/toolchain/ldb-c++" "-fsanitize=$1" --ldb-stacks=guarded "-I$root" -O1 -g1 -w)
  ninja -C "$build" soak-programs
  mkdir -p "$own"
  (cd "$own" && printf '%s\0' "$build"/tests/runtime/unit_*.cpp "$build/tests/soak/soak.cpp" |
    xargs -0 -n 1 -P "$(nproc)" "${compiler[@]}" -c)
  "${compiler[@]}" "$own"/unit_*.o -lgtest -o "$own/runtime_tests"
  "${compiler[@]}" "$own/soak.o" "$build/tests/soak/libsoak-faults.so" "-Wl,-rpath,$build/tests/soak" -o "$own/soak"

  export LDB_PROF=$build/profiler/cli/ldbprof
  for back_end in uring epoll; do
    for workers in 1 2; do LDB_IO=$back_end LDB_WORKERS=$workers "$own/runtime_tests" --gtest_brief=1; done
    LDB_IO=$back_end "$own/soak" 1 20
    LDB_IO=$back_end "$root/tests/runtime/check_trace.sh" "$LDB_PROF" "$own/soak" 2 10 2>"$own/soak.log" ||
      { cat "$own/soak.log" >&2 && return 1; }
  done
}

for kind; do
  case $kind in
    address) test_library address address,undefined ;;
    thread) test_library thread thread ;;
    program)
      test_program thread
      test_program address,undefined
      ;;
  esac
done
echo "sanitize: no report"
