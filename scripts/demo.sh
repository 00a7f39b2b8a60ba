#!/usr/bin/env bash
# demo.sh BUILD [KVSTORE_FLAG]...: profiles kvstore under load, prints the report and draws the blocking graph.
set -euo pipefail

build=$1
shift
kvstore=$build/examples/kvstore
ldbprof=$build/profiler/cli/ldbprof
output=$build/demo

requests=20000 # of each of SET and GET
clients=8
load_limit_seconds=120
start_limit_seconds=30
stop_limit_seconds=60 # the server writes its report before it exits

server=
load=

fail() {
  echo "demo: $*" >&2
  exit 1
}

server_is_running() { kill -0 "$server" 2>/dev/null; }
server_has_ended() { ! server_is_running; }
server_has_spoken() { [[ -s $output/kvstore.log ]] || server_has_ended; }

# wait_until SECONDS COMMAND...
wait_until() {
  local give_up=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < give_up)) || return 1
    sleep 0.05
  done
}

# With SIGTERM, because the background jobs of a script start out ignoring SIGINT. Gives the server's exit status.
stop_server() {
  local status=0
  kill -TERM "$server" 2>/dev/null || true
  wait_until "$stop_limit_seconds" server_has_ended || kill -KILL "$server"
  wait "$server" || status=$?
  server=
  return "$status"
}

clean_up() {
  if [[ -n $load ]]; then kill -TERM "$load" 2>/dev/null || true; fi
  if [[ -n $server ]]; then stop_server || true; fi
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

for flag; do
  case $flag in
    --help | -h) exec "$kvstore" --help ;;
    --bind | --bind=*) fail "the demo's load stays on 127.0.0.1, so it takes no --bind." ;;
  esac
done

mkdir -p "$output"
rm -f "$output"/{kvstore.ldb,kvstore.log,load.csv,report.txt,report.html,graph.dot,graph.svg}

echo
echo "Starting LDB_PROFILE=1 kvstore${*:+ $*}"
LDB_PROFILE=1 LDB_OUTPUT=$output/kvstore.ldb LDB_GRAPH=$output/graph.dot LDB_PROF=$ldbprof \
  "$kvstore" --port 0 "$@" >"$output/kvstore.log" 2>"$output/report.txt" &
server=$!
wait_until "$start_limit_seconds" server_has_spoken || fail "kvstore did not start within $start_limit_seconds s."
port=$(sed -n 's/.*listening on .*:\([0-9]*\)$/\1/p' "$output/kvstore.log")
[[ -n $port ]] || fail "kvstore did not start: $(cat "$output/report.txt")"

echo "Sending $requests SETs and $requests GETs from $clients redis-benchmark clients to 127.0.0.1:$port"
# In the background, so that a signal to this script is handled at once.
timeout "$load_limit_seconds" redis-benchmark -h 127.0.0.1 -p "$port" -t set,get -n "$requests" -c "$clients" --csv \
  >"$output/load.csv" &
load=$!
load_status=0
wait "$load" || load_status=$?
load=
stop_server || fail "kvstore exited with status $?: $(cat "$output/report.txt")"
((load_status == 0)) || fail "redis-benchmark failed, or took over $load_limit_seconds s (status $load_status)."

echo
echo "What the clients saw:"
tr -d '"' <"$output/load.csv" | tail -n +2 | while IFS=, read -r name rate _ _ p50 _ p99 max; do
  echo "  $name   ${rate%.*} requests a second   p50 $p50 ms   p99 $p99 ms   max $max ms"
done

echo
echo "What kvstore printed when it stopped:"
echo
cat "$output/report.txt"

"$ldbprof" graph "$output/kvstore.ldb" -o "$output/graph.svg"
"$ldbprof" report "$output/kvstore.ldb" --html "$output/report.html" >/dev/null

shown=${output#"$PWD"/} # shorter from the usual place
cat <<END

The trace           $shown/kvstore.ldb
The report          $shown/report.txt, and with pictures $shown/report.html
The blocking graph  $shown/graph.svg, and as DOT $shown/graph.dot
END
if (($# == 0)); then
  echo
  echo "snapshot() is in examples/kvstore/kvstore.cpp. To see the cure: ./run demo --snapshot=offloaded"
fi
