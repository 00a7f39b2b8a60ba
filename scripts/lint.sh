#!/usr/bin/env bash
# lint.sh BUILD [FILE]...: runs every check, even after one has failed, on the given files or on all that git knows.
set -euo pipefail

build=$(realpath "$1")
shift
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

if (($# > 0)); then
  listing=$(realpath --canonicalize-existing --relative-to="$root" -- "$@")
else
  listing=$(git -C "$root" ls-files --cached --others --exclude-standard)
fi
cd "$root"

cpp=() units=() shell=() python=() typed_python=()
while read -r file; do
  [[ -f $file ]] || continue
  case $file in
    *.cpp) cpp+=("$file") units+=("$file") ;;
    *.hpp) cpp+=("$file") ;;
    *.sh | run | .ci/run) shell+=("$file") ;;
    tests/*.py) python+=("$file") ;;
    *.py) python+=("$file") typed_python+=("$file") ;;
  esac
done <<<"$listing"

failed=()

# check NAME COUNT COMMAND...: does nothing for a count of no files.
check() {
  (($2 > 0)) || return 0
  echo "lint: $1, $2 files"
  "${@:3}" || failed+=("$1")
}

# Headers are checked with the files that include them. clang-diagnostic-* makes errors of clang's -Wall -Wextra.
tidy() {
  python3 scripts/units_of.py "$build" "$@" |
    xargs -d '\n' -n 1 -P "${LINT_JOBS:-$(nproc)}" clang-tidy-19 -p "$build" --quiet --config-file=.clang-tidy \
      --checks='clang-diagnostic-*' --extra-arg=-Wno-unknown-warning-option 2>&1 |
    sed -E '/^[0-9]+ warnings? generated\.$/d' # those in system headers
}

ninja -C "$build" build.ninja >/dev/null # brings compile_commands.json up to date

check clang-format ${#cpp[@]} clang-format-19 --dry-run --Werror "${cpp[@]}"
check shellcheck ${#shell[@]} shellcheck --external-sources "${shell[@]}"
check flake8 ${#python[@]} flake8 "${python[@]}"
check mypy ${#typed_python[@]} mypy "${typed_python[@]}"
check clang-tidy ${#units[@]} tidy "${units[@]}"

if ((${#failed[@]} > 0)); then
  printf 'lint: %s failed\n' "${failed[@]}" >&2
  exit 1
fi
echo "lint: clean"
