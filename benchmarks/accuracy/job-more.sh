# Records further studies of expected.json: other shapes of server, and the other tracers. Run it as job.sh is run.
. ./record.sh
export SUBBUF=1M SUBBUFS=8

LANES=2 WAIT_US=20000 lttng_study waves-two-lanes "1 2 4 8" subject waves semaphore @LOAD 4 @TRUTH
LANES=4 WAIT_US=30000 lttng_study waves-four-lanes "1 2 4 8 16" subject waves semaphore @LOAD 3 @TRUTH
WAIT_US=15000 lttng_study spawn-flock "1 2 4 8" subject spawn flock @LOAD 4 @TRUTH
OUTSIDE_US=30000 WAIT_US=20000 lttng_study spawn-section "1 2 5 10" subject spawn mutex @LOAD 6 @TRUTH
WAIT_US=0 lttng_study waves-burn "1 2 4 8" subject waves burn @LOAD 3 @TRUTH
WAIT_US=20000 lttng_study waves-handoff "1 4 12" subject waves handoff @LOAD 3 @TRUTH
WORKERS=1 WAIT_US=20000 lttng_study one-worker "1 2 4" subject pool own @LOAD 6 @TRUTH
WORKERS=5 WAIT_US=60000 lttng_study five-workers "1 2 5 10 20" subject pool own @LOAD 4 @TRUTH
WORKERS=4 WAIT_US=20000 lttng_study workers-and-mutex "1 2 4 8 16" subject pool mutex @LOAD 4 @TRUTH
WAIT_US=20000 lttng_study handoff-and-mutex "1 3 6 12" subject pool handoff+mutex @LOAD 5 @TRUTH
WAIT_US=20000 lttng_study poll-under-mutex "1 2 4" subject pool mutex+poll @LOAD 4 @TRUTH
UST=malloc OBJECTS=100 WAIT_US=60000 lttng_study waves-churn "1 2 4" subject waves churn @LOAD 3 @TRUTH
UST=malloc WAIT_US=20000 lttng_study spawn-reuse "1 2 4" subject spawn reuse @LOAD 20 @TRUTH
UST=malloc WAIT_US=20000 lttng_study waves-leak "1 2 4" subject waves leak @LOAD 15 @TRUTH
RAMP_STEPS=60000 WAIT_US=5000 lttng_study waves-ramp "1" subject waves ramp @LOAD 60 @TRUTH
WAIT_US=30000 lttng_study spawn-pauses "2" subject spawn pauses @LOAD 80 @TRUTH
WAIT_US=5000 lttng_study spawn-chatty "1 2 3" subject spawn chatty @LOAD 4 @TRUTH
WAIT_US=150000 lttng_study trucks-700 "1 2 4" subject upload 700 @LOAD 3 @TRUTH
WAIT_US=150000 lttng_study full-trucks "1 2 4" subject upload 4000 @LOAD 3 @TRUTH

WAIT_US=25000 perf_study flock-perf "1 2 4 8" subject pool flock @LOAD 4 @TRUTH
WORKERS=2 perf_study workers-perf "1 2 4 8" subject pool own @LOAD 4 @TRUTH
perf_study handoff-perf "1 2 4" subject spawn handoff @LOAD 4 @TRUTH
WAIT_US=150000 perf_study trucks-perf "1 2 4" subject upload 200 @LOAD 2 @TRUTH
WAIT_US=0 ftrace_study burn-ftrace "1 2 4 8" subject pool burn @LOAD 3 @TRUTH
ftrace_study mutex-ftrace "1 2 4" subject waves mutex @LOAD 4 @TRUTH
WAIT_US=5000 ftrace_study chatty-ftrace "1 2" subject pool chatty @LOAD 4 @TRUTH
WAIT_US=20000 ftrace_study polling-ftrace "1 2" subject pool poll @LOAD 4 @TRUTH

head -c 300 /dev/zero >/var/www/html/page.html; nginx; sleep 1
lttng_study nginx-keep-alive "1 2 4 8" sh -c 'exec ab -q -k -c @LOAD -n $((@LOAD * 40)) http://127.0.0.1/page.html'
nginx -s stop
sqlite3 /tmp/ledger.db 'create table entries(n)'
cat >/tmp/writers.py <<'PYTHON'
import ctypes, os, sqlite3, sys, threading, time
ctypes.CDLL(None).prctl(15, b"writer")
def write():
    with sqlite3.connect("/tmp/ledger.db", timeout=60, isolation_level="IMMEDIATE") as ledger:
        ledger.execute("insert into entries values (1)")
        time.sleep(0.06)
for _ in range(3):
    for _ in range(int(sys.argv[1])):
        if not os.fork():
            (thread := threading.Thread(target=write)).start()
            thread.join()
            os._exit(0)
    for _ in range(int(sys.argv[1])):
        os.wait()
PYTHON
lttng_study sqlite-processes "1 3 6" python3 /tmp/writers.py @LOAD
