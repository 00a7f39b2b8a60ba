#!/usr/bin/env bash
# fuzz.sh BUILD [ARGUMENT]...: builds the fuzzers of tests/fuzz into BUILD/fuzz, and runs them one after another.
set -euo pipefail

all_targets=(trace report settings elf resp http)
seconds=60

# An input that passes one of these is a finding.
input_limit_seconds=10
allocation_limit_mb=64
memory_limit_mb=1024

# For http, past the longest head that it takes.
declare -A max_input_bytes=([trace]=32768 [report]=32768 [settings]=256 [elf]=16384 [resp]=1024 [http]=20000)

usage() {
  cat <<END
Usage: ./run fuzz [--seconds N] [TARGET]...

Runs each target, or all, under libFuzzer with AddressSanitizer and UBSan, for N seconds (default $seconds).

  trace      The trace reader, and ldbprof check
  report     ldbprof report and explain, on what the reader lets through
  settings   The LDB_ variables
  elf        The post-link step of ldb-c++
  resp       kvstore's parser
  http       knot's parser

A finding is a crash, a leak, a broken property, $input_limit_seconds s on one input, $allocation_limit_mb MB in one allocation, or $memory_limit_mb MB in all.
The exit status is then 1, and the input is saved. The next run goes on from the inputs in build/fuzz/corpus.
END
}

refuse() {
  echo "fuzz: $* See ./run fuzz --help." >&2
  exit 2
}

case ${1:-} in
  --help | -h) usage && exit ;;
  '' | -*) refuse "the first argument must be the build folder." ;;
esac
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build=$(realpath --canonicalize-missing "$1")/fuzz
shift

targets=()
while (($# > 0)); do
  case $1 in
    --help | -h) usage && exit ;;
    --seconds=*) seconds=${1#*=} ;;
    --seconds)
      (($# > 1)) || refuse "--seconds needs a number."
      shift
      seconds=$1
      ;;
    -*) refuse "unknown option '$1'." ;;
    *)
      [[ -n $1 && -n ${max_input_bytes[$1]:-} ]] || refuse "unknown target '$1'. The targets are: ${all_targets[*]}."
      targets+=("$1")
      ;;
  esac
  shift
done
# libFuzzer takes zero to mean for ever.
[[ $seconds =~ ^[1-9][0-9]{0,7}$ ]] || refuse "--seconds '$seconds' is not a whole number from 1 to 99999999."
((${#targets[@]} > 0)) || targets=("${all_targets[@]}")

# libstdc++'s assertions see an index past the end of a view, where the memory beyond it is valid.
if [[ ! -f $build/build.ninja ]]; then
  CXX=clang++-19 meson setup "$build" "$root" -Dfuzzers=true -Dexamples=false -Dlinked_stacks=disabled -Dtls=disabled \
    -Doptimization=1 -Ddebug=false -Db_sanitize=address,undefined -Db_lundef=false \
    -Dcpp_args='-fsanitize=fuzzer-no-link,float-cast-overflow -fno-sanitize-recover=all -gline-tables-only -D_GLIBCXX_ASSERTIONS'
fi
ninja -C "$build" -j "${FUZZ_JOBS:-$(nproc)}" "${targets[@]/#/tests/fuzz/fuzz-}"

export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
# The default would keep 256 MB of freed memory, which counts towards the limit.
export ASAN_OPTIONS=quarantine_size_mb=32:${ASAN_OPTIONS:-}

limits=(-timeout="$input_limit_seconds" -malloc_limit_mb="$allocation_limit_mb" -rss_limit_mb="$memory_limit_mb")
status=0
for target in "${targets[@]}"; do
  fuzzer=$build/tests/fuzz/fuzz-$target
  corpus=$build/corpus/$target
  log=$build/$target.log
  mkdir -p "$corpus" "$build/findings"
  echo "fuzz: $target, for $seconds s"
  if "$fuzzer" --seeds-into="$corpus" "${limits[@]}" -max_total_time="$seconds" -max_len="${max_input_bytes[$target]}" \
    -artifact_prefix="$build/findings/$target-" "$corpus" >"$log" 2>&1; then
    sed -nE 's/^#([0-9]+)\s+DONE +cov: ([0-9]+).*/  no finding in \1 inputs, which covered \2 edges/p' "$log"
    continue
  fi
  status=1
  saved=$(sed -n 's/.*Test unit written to //p' "$log" | tail -n 1)
  {
    sed -E '/^MS: /,$d; /^(#[0-9]|INFO:|\s+NEW_FUNC)/d; s/ \(BuildId: \w+\)//' "$log" | cut -c 1-240 | sed -n 1,30p
    echo "fuzz: $target failed. The whole log is $log"
    if [[ -n $saved ]]; then
      echo "  The input is saved as $saved"
      echo "  To run it again: $fuzzer ${limits[*]} $saved"
    fi
  } >&2
done
exit "$status"
