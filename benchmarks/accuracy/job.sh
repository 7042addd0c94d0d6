# Records the studies of expected.json into ./out. Run it as root, in a copy of this folder, on a throwaway
# two-CPU Debian 12 machine with LTTng's modules, gcc, Python, Redis, ab and xz. Nothing else should run there.
. ./record.sh
export SUBBUF=1M SUBBUFS=8

# Bridges
LANES=2 WAIT_US=25000 lttng_study two-lanes "1 2 4 8" subject pool semaphore @LOAD 6 @TRUTH
LANES=5 WAIT_US=60000 lttng_study five-lanes "1 3 5 10 20" subject spawn semaphore @LOAD 5 @TRUTH
WAIT_US=30000 lttng_study flock "1 3 5 10" subject pool flock @LOAD 4 @TRUTH
WAIT_US=20000 lttng_study fcntl-lock "1 2 6" subject waves fcntl @LOAD 5 @TRUTH
LANES=4 WAIT_US=50000 lttng_study condvar-pool "2 4 8 16" subject pool borrow @LOAD 5 @TRUTH
INSIDE_STEPS=4000000 WAIT_US=0 lttng_study computing-holder "1 2 4 8" subject pool mutex @LOAD 5 @TRUTH
WORKERS=2 WAIT_US=30000 lttng_study two-workers "1 2 5 10" subject pool own @LOAD 6 @TRUTH
WORKERS=4 WAIT_US=50000 lttng_study four-workers "2 4 8 16" subject pool own @LOAD 5 @TRUTH
WORKERS=16 WAIT_US=50000 lttng_study queue-healthy "1 3 5 10" subject queue own @LOAD 6 @TRUTH
WORKERS=2 WAIT_US=30000 lttng_study queue-bounded "1 2 4 8" subject queue own @LOAD 6 @TRUTH
WAIT_US=12000 lttng_study above-knee "4 8 16" subject pool mutex @LOAD 5 @TRUTH
WAIT_US=70000 lttng_study odd-healthy "1 3 5 10" subject spawn own @LOAD 5 @TRUTH
BURN_STEPS=9000000 WAIT_US=0 lttng_study cpu-odd "1 3 5 10" subject pool burn @LOAD 4 @TRUTH

# Memory
UST=malloc OBJECTS=80 OBJECT_SIZE=256 WAIT_US=60000 lttng_study churn-small "1 3 6" subject pool churn @LOAD 5 @TRUTH
UST=malloc OBJECTS=500 OBJECT_SIZE=60000 WAIT_US=150000 lttng_study churn-large "1 2 4" subject spawn churn @LOAD 3 @TRUTH
UST=malloc LEAK_SIZE=700 WAIT_US=20000 lttng_study leak-small "1 3 5" subject pool leak @LOAD 25 @TRUTH
UST=malloc CACHE_ENTRIES=12 WAIT_US=20000 lttng_study cache-fills "1 2 4" subject pool cache @LOAD 45 @TRUTH

# Time
COLD_REQUESTS=10 WAIT_US=15000 lttng_study warm-up "1 2 3" subject pool own @LOAD 50 @TRUTH
RAMP_STEPS=15000 WAIT_US=15000 lttng_study ramp-at-3 "3" subject pool ramp @LOAD 60 @TRUTH
BETWEEN_PAUSES_US=280000 PAUSE_US=90000 WAIT_US=12000 lttng_study hiccups-fast "2 3 6" subject pool pauses @LOAD 110 @TRUTH
THINK_US=100000 WAIT_US=30000 lttng_study idle-loop "1 2 4" subject loop own @LOAD 7 @TRUTH
POLL_US=2000 WAIT_US=60000 lttng_study polling-2ms "1 3 5" subject pool poll @LOAD 5 @TRUTH

# Messages
TRIPS=12 WAIT_US=5000 lttng_study twelve-trips "1 2 3" subject pool chatty @LOAD 8 @TRUTH
UPLOAD_SIZE=45000 WAIT_US=100000 lttng_study trucks-300 "1 3 6" subject upload 300 @LOAD 3 @TRUTH

# Mixtures
UST=malloc OBJECTS=120 OBJECT_SIZE=1000 WAIT_US=30000 lttng_study mutex-and-churn "1 2 4 8" subject pool mutex+churn @LOAD 4 @TRUTH
UST=malloc TRIPS=20 LEAK_SIZE=50000 WAIT_US=10000 lttng_study leak-and-chatty "1 2 3" subject pool leak+chatty @LOAD 20 @TRUTH

# Beside other work
subject neighbour &
WAIT_US=50000 lttng_study noisy-healthy "1 2 4 8" subject pool own @LOAD 6 @TRUTH
WAIT_US=25000 lttng_study noisy-mutex "1 2 4 8" subject pool mutex @LOAD 5 @TRUTH
kill $!
beside_spinners() {
  local cpu spinners=()
  for cpu in 0 1; do taskset -c $cpu subject spinner & spinners+=($!); done
  "$@"
  kill "${spinners[@]}"
}
WAIT_US=0 lttng_study disk-log-busy "1 3 6" beside_spinners subject pool mutex+fsync @LOAD 10 @TRUTH

# One trace in which the load doubles from 1 to 16
FIRST_LOAD=1 WAIT_US=15000 lttng_study ramping-mutex "16" subject pool mutex @LOAD 12 @TRUTH
FIRST_LOAD=1 WAIT_US=150000 lttng_study ramping-healthy "16" subject pool own @LOAD 8 @TRUTH

# Suspects, in a position-independent program
UST=functions SEED=5 WAIT_US=2000 COST_AUDIT=300000 lttng_study costly-pie "2" /opt/pie/subject pool varied @LOAD 80 @TRUTH
UST=fast-functions SEED=9 WAIT_US=2000 COST_ACCESS=250000 lttng_study costly-pie-fast "1" /opt/pie/subject pool varied @LOAD 120 @TRUTH
for name in costly-pie costly-pie-fast; do cp /opt/pie/subject out/truth/$name/; done
cp /usr/local/bin/subject out/truth/

# Real programs
cp apps.py /tmp/apps.py
redis-server --save '' --enable-debug-command yes >/dev/null &
until redis-cli ping &>/dev/null; do sleep 0.5; done
lttng_study redis "1 2 4 8" sh -c 'exec redis-benchmark --csv -c @LOAD -n $((@LOAD * 80)) -d 500 -t set'
lttng_study redis-slow-command "1 2 4 8" sh -c 'exec redis-benchmark --csv -c @LOAD -n $((@LOAD * 10)) debug sleep 0.015'
kill $!
serve() { python3 /tmp/apps.py "$1" "$2" & until ab -q -n 2 "http://127.0.0.1:$2/" &>/dev/null; do sleep 1; done; }
serve single 8002
lttng_study python-single "1 2 4 8" sh -c 'exec ab -q -c @LOAD -n $((@LOAD * 5)) http://127.0.0.1:8002/'
kill $!
serve threaded 8003
lttng_study python-threaded "1 2 4" sh -c 'exec ab -q -c @LOAD -n $((@LOAD * 5)) http://127.0.0.1:8003/'
kill $!
lttng_study sqlite-writers "1 3 6" python3 /tmp/apps.py ledger @LOAD
head -c 100000 /usr/bin/python3.11 >/tmp/block
for load in 1 2 4 8; do for _ in $(seq $load); do cat /tmp/block; done >/tmp/blocks-$load; done
lttng_study xz "1 2 4 8" bash -c 'exec 2>&1; time xz -T+@LOAD --lzma2=preset=6,dict=128k --block-size=100000 </tmp/blocks-@LOAD >/dev/null'
