#!/usr/bin/env bash
# What call stacks add to a recording of nginx under ab: requests a second, and the trace's bytes for each request.
# Run it as root on a machine that may be traced. Usage: stack_overhead.sh [REQUESTS [ROUNDS]]
set -euo pipefail
requests=${1:-2000} rounds=${2:-3} work=$(mktemp -d)
cat >"$work/nginx.conf" <<END
daemon off; worker_processes 2; pid $work/pid; events {}
http { access_log off; server { listen 127.0.0.1:8084; return 200 "ok\n"; } }
END
nginx -c "$work/nginx.conf" & server=$!
trap 'kill $server; rm -r "$work"' EXIT
load="ab -q -c 4 -n $requests http://127.0.0.1:8084/"

declare -A commands=([untraced]=$load)
for mode in --no-stacks default --stacks; do
  commands[$mode]=$(${BPERF:-bperf} record --dry-run --tracer perf ${mode#default} --loads 1 -o "$work/study" -- $load | grep ^perf)
done
mkdir "$work/study"
for _ in $(seq "$rounds"); do
  for mode in untraced --no-stacks default --stacks; do
    : >"$work/study/load-1.data"
    rate=$(eval "${commands[$mode]}" 2>"$work/said" | awk '/^Requests per second/ {print $4}')
    echo "$mode $rate requests/s, $(($(stat -c %s "$work/study/load-1.data") / requests)) bytes a request $(grep -o 'lost .*' "$work/said" || :)"
  done
done
