# shellcheck shell=bash
# The Debian 12 packages that each job needs, and install_packages, which installs those that are missing.

declare -A packages_for=(
  [build]="g++ meson ninja-build pkg-config libboost-context-dev liburing-dev libmimalloc-dev zlib1g-dev libdw-dev
           libcli11-dev libfmt-dev nlohmann-json3-dev robin-map-dev libprotozero-dev gcc-12-plugin-dev
           systemtap-sdt-dev libssl-dev"
  [demo]="graphviz fonts-dejavu-core redis-tools"
  [test]="libgtest-dev libgmock-dev librapidcheck-dev python3 clang-19 llvm-19-dev lld-19 libclang-rt-19-dev
          googletest libsqlite3-dev gdb cmake make nodejs chromium graphviz fonts-dejavu-core curl wrk
          bpftrace openssl libhiredis-dev redis-server relacy-dev linux-perf git xz-utils"
  [fuzz]="clang-19 libclang-rt-19-dev llvm-19"
  [bench]="libbenchmark-dev libboost-fiber-dev python3 clang-19 libclang-rt-19-dev uftrace wrk nginx-light gnuplot-nox
           redis-tools redis-server libst-dev"
  [lint]="clang-format-19 clang-tidy-19 shellcheck flake8 mypy git"
)

is_installed() {
  # shellcheck disable=SC2016  # dpkg-query expands this, not the shell
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null
}

# install_packages JOB...
install_packages() {
  local job package wanted=() missing=() as_root=()
  for job; do
    for package in ${packages_for[$job]}; do wanted+=("$package"); done
  done

  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "run: this system has no apt, so nothing is installed. It needs its own versions of these Debian packages:" >&2
    echo "  ${wanted[*]}" >&2
    command -v meson >/dev/null && command -v ninja >/dev/null # if these are there, Meson names what else is not
    return
  fi

  for package in "${wanted[@]}"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || sudo -v; }; then
      echo "run: some packages are missing, and only root can install them. Run this as root, then try again:" >&2
      echo "  apt-get update && apt-get install --no-install-recommends ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi

  echo "run: installing ${missing[*]}"
  # A new machine may be busy with its own updates, so wait for the lock.
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  # One unreachable source fails the update, though the install may need nothing from it.
  "${apt[@]}" update </dev/null || echo "run: apt-get update failed; trying the package lists as they are." >&2
  if ! "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null; then
    echo "run: apt-get could not install these, as Debian 12 names them: ${missing[*]}" >&2
    return 1
  fi
}
