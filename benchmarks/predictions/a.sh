# Python under gunicorn. Each study is followed by its changes, which are really made and run at the top load.
cat >/tmp/run/quotes.py <<'PYTHON'
import threading, time
lock = threading.Lock()
def app(request, start):
    rounds, sleep_ms, locked_ms = map(int, request["PATH_INFO"].split("/")[1:])
    sum(i * i % 7 for i in range(rounds))
    if sleep_ms:
        time.sleep(sleep_ms / 1000)
    if locked_ms:
        with lock:
            time.sleep(locked_ms / 1000)
    start("200 OK", [("Content-Length", "3")])
    return [b"ok\n"]
PYTHON
box quotes 4
quotes() {
  stop quotes
  inside quotes gunicorn --chdir /tmp/run --log-level error --timeout 0 --keep-alive 99999 --preload -b :8000 "$@" quotes:app &
  listening $NET.4 8000
}
study() { web "$1" $NET.4 8000 "$2"; }
changed() { LOADS=8 study "$@"; }

quotes --workers 4
study python-workers /12000/0/0
changed python-workers-half-the-work /6000/0/0
limit quotes cpu.max "20000 100000"; study python-quota /12000/0/0
limit quotes cpu.max "40000 100000"; changed python-quota-doubled /12000/0/0
limit quotes cpu.max max; changed python-quota-lifted /12000/0/0

quotes --workers 2; study python-two-workers /4500/6/0
quotes --workers 8; changed python-two-workers-eight /4500/6/0

quotes --threads 8
study python-threads /10000/0/0
changed python-threads-half-the-work /5000/0/0
study python-lock /1000/0/10
changed python-lock-half-the-hold /1000/5/5
changed python-lock-gone /1000/10/0
