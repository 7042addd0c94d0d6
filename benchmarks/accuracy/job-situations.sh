# Records small traces of awkward kinds into ./out. Run it as job.sh is run.
. ./record.sh
export WAIT_US=20000
MALLOC=liblttng-ust-libc-wrapper.so.1

kernel_events() {
  lttng enable-channel -k kernel --subbuf-size=256k --num-subbuf=8
  lttng enable-event -k -c kernel "$KERNEL_EVENTS,lttng_statedump_process_pid_ns"
  lttng enable-event -k -c kernel --syscall --all
}
user_events() {
  lttng enable-channel -u user --subbuf-size=256k --num-subbuf=4 "${@:2}"
  lttng add-context -u -t vtid -t vpid -t procname
  lttng enable-event -u -c user "$1"
}
begin() { lttng create situation --output=/tmp/trace "$@"; }
finish() {
  lttng destroy
  cp -r /tmp/trace "out/$1" && rm -r /tmp/trace
  keep_truth "$1"
}
keep_truth() {
  local log
  for log in /tmp/truth*.csv; do [[ ! -e $log ]] || { mkdir -p "out/truth/$1"; mv "$log" "out/truth/$1/"; }; done
  echo "recorded $1 at $SECONDS s" >&2
}
exec >/dev/null

begin; kernel_events; user_events 'lttng_ust_libc:*'; lttng start
OBJECTS=10 unshare -pf env LD_PRELOAD=$MALLOC subject waves churn 2 3 /tmp/truth-10-objects.csv &
OBJECTS=30 unshare -pf env LD_PRELOAD=$MALLOC subject waves churn 2 3 /tmp/truth-30-objects.csv
wait $!
finish containers

begin --snapshot; kernel_events
WAIT_US=100000 subject pool mutex 2 25 /tmp/truth.csv &
sleep 1; lttng start; sleep 1; lttng snapshot record; sleep 1; lttng snapshot record
lttng stop; wait $!
finish snapshots

begin; kernel_events; lttng start
WAIT_US=100000 subject pool mutex 2 15 /tmp/truth.csv &
sleep 0.7; lttng rotate; sleep 0.4; lttng rotate; wait $!
finish rotated

begin; kernel_events; user_events 'lttng_ust_libc:*'; lttng start
OBJECTS=10 LD_PRELOAD=$MALLOC subject fork churn+leak 2 3 /tmp/truth.csv
finish fork-unwrapped

begin; kernel_events; user_events 'lttng_ust_libc:*'; lttng start
OBJECTS=10 LD_PRELOAD=$MALLOC:liblttng-ust-fork.so.1 subject fork churn+leak 2 3 /tmp/truth.csv
finish fork-wrapped

begin; kernel_events; user_events 'lttng_ust_libc:*' --buffers-pid; lttng start
for objects in 10 30; do OBJECTS=$objects LD_PRELOAD=$MALLOC subject waves churn 2 2 /tmp/truth-$objects-objects.csv; done
finish per-process-buffers

gcc -x c - -o /tmp/tracef -llttng-ust <<'C'
#include <lttng/tracef.h>
int main(void) { tracef("abc"); tracef("%s", ""); tracef("def"); }
C
begin; user_events 'lttng_ust_tracef:*'; lttng start; /tmp/tracef
finish empty-text

mkdir -p out/perf-compressed out/perf-cpu-clock out/ftrace-overwritten
perf record -q -z -a -k CLOCK_MONOTONIC -o /tmp/z.data $(printf -- '-e %s ' $TRACEPOINTS) \
  -e raw_syscalls:sys_enter --exclude-perf -e raw_syscalls:sys_exit --exclude-perf -- subject waves mutex 3 2 /tmp/truth.csv
cp /tmp/z.data out/perf-compressed/perf.data; keep_truth perf-compressed
perf record -q -e cpu-clock -F 200 -o /tmp/clock.data -- subject waves burn 2 2 /tmp/truth.csv
cp /tmp/clock.data out/perf-cpu-clock/perf.data; keep_truth perf-cpu-clock

tracing=/sys/kernel/tracing
echo 0 >$tracing/tracing_on; echo mono >$tracing/trace_clock; echo 24 >$tracing/buffer_size_kb
echo 1 >$tracing/options/record-tgid
for point in $TRACEPOINTS 'syscalls:*'; do echo "$point" >>$tracing/set_event; done
echo 1 >$tracing/tracing_on; subject pool mutex 3 12 /tmp/truth.csv; echo 0 >$tracing/tracing_on
cat $tracing/trace >/tmp/trace.txt && cp /tmp/trace.txt out/ftrace-overwritten/
trace-cmd extract -o /tmp/trace.dat &>/dev/null && cp /tmp/trace.dat out/ftrace-overwritten/
: >$tracing/set_event
keep_truth ftrace-overwritten
