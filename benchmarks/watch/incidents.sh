#!/usr/bin/env bash
# Runs a shop at a steady rate under `bperf watch`, first undisturbed and then with one trouble after another.
# Prints what each period raised, and fails unless that is the expected culprit, or nothing.
# Usage: incidents.sh OUT      (as root, on a machine to throw away, with cgroup v2, perf, PostgreSQL, Redis,
# gunicorn, Flask, psycopg2 and redis-py, and null_blk.  BPERF, FLAGS, STEADY in seconds, and TROUBLES may be set.)
set -u
here=$(dirname "$(realpath "$0")") out=$(realpath -m "$1") work=$(mktemp -d) pg=$(echo /usr/lib/postgresql/*/bin)
read -ra bperf <<<"${BPERF:-bperf}"
export PGHOST=127.0.0.1 PGPORT=5440 PGUSER=postgres PGSSLMODE=disable PGGSSENCMODE=disable
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
mkdir -p "$out"; chmod 777 "$work"; cd "$work"

modprobe null_blk irqmode=2 completion_nsec=500000 hw_queue_depth=1 queue_mode=2 gb=8
group=/sys/fs/cgroup/shop
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p $group
as_postgres=(setpriv --reuid postgres --regid postgres --clear-groups)
"${as_postgres[@]}" "$pg/initdb" --no-sync --auth trust data >/dev/null
"${as_postgres[@]}" "$pg/postgres" -D data -k "$work" 2>/dev/null &
redis-server --port 6390 --save '' >/dev/null &
until "$pg/pg_isready" -q; do sleep 1; done
"$pg/psql" -qc 'create table stock as select id, 1000 n from generate_series(0, 999) id; create index on stock (id)'
(echo $BASHPID >$group/cgroup.procs; exec gunicorn --log-level error --pythonpath "$here" -b 127.0.0.1:8040 --threads 8 --keep-alive 3600 shop:app) &
until curl -so /dev/null http://127.0.0.1:8040/; do sleep 1; done
echo "25000 100000" >$group/cpu.max
# The visitors stand for other machines, so nothing here may hold them up.
chrt --fifo 2 python3 "$here/visitors.py" 8040 25 &
sleep 10

# Each is named after its culprit.
steady() { sleep "${STEADY:-600}"; }
psql() { "$pg/psql" -qc 'begin; alter table stock add column note text; select pg_sleep(2); rollback' >/dev/null; }
redis-cli() { command redis-cli -p 6390 eval 'local t = redis.call("time")[1] while redis.call("time")[1] - t < 2 do for i = 1, 100000 do end end' 0 >/dev/null; }
# together COUNT COMMAND…
together() { local started=(); for _ in $(seq "$1"); do "${@:2}" >/dev/null 2>&1 & started+=($!); done; wait "${started[@]}"; }
xz() { together 2 chrt --rr 1 timeout 2 sh -c 'exec xz </dev/urandom'; }
sha1sum() { together 1 sh -c "echo \$\$ >$group/cgroup.procs; exec timeout 4 nice -n -20 sha1sum /dev/zero"; }
dd() { together 48 timeout 3 dd if=/dev/nullb0 of=/dev/null bs=1M iflag=direct; }
flock() { command flock visits sleep 2; }

BPERF_PROBE='http://shop:hunter2@127.0.0.1:8040/?token=hunter2' "${bperf[@]}" watch ${FLAGS:-} --output "$out/snapshots" \
  --hook "sh -c 'echo \$BPERF_SNAPSHOT >>$work/saved'" 2>&1 > >(tee "$out/printed") | tee "$out/said" &
until grep -qs ^Watching "$out/said"; do sleep 1; done
watcher=$(grep -oP 'USR1 \K\d+' "$out/said")
touch saved; sleep 30

status=0
for trouble in ${TROUBLES:-steady psql redis-cli flock xz sha1sum dd}; do
  before=$(wc -l <saved)
  "$trouble"
  sleep 10
  until (($(wc -l <saved) >= $(grep -c Triggered "$out/said"))); do sleep 1; done
  raised=$(tail -n +$((before + 1)) saved | python3 -c '
import json, sys
records = [json.load(open(f"{line.strip()}/snapshot.json")) for line in sys.stdin]
print(*(found["culprit"] or "unknown" for record in records for found in record["incidents"] or ()))')
  echo "RESULT $trouble: $(($(wc -l <saved) - before)) snapshots, culprits: ${raised:-none};" \
    "the watcher has $(awk '/VmRSS/ {print $2}' "/proc/$watcher/status") kB"
  [[ $raised == "${trouble#steady}" ]] || status=1
  sleep 35
done
kill "$watcher"; while kill -0 "$watcher" 2>/dev/null; do sleep 1; done
! grep -rl hunter2 "$out" || status=1
exit $status
