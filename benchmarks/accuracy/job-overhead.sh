# Prints what each tracer costs three jobs, in milliseconds. Run it as job.sh is run, with bperf installed.
head -c 300000 /usr/bin/python3.11 >/tmp/input
cat >/tmp/jobs.sh <<'JOBS'
took() { local from=${EPOCHREALTIME/[.,]}; "${@:2}" >/dev/null; echo "$1 $(((${EPOCHREALTIME/[.,]} - from) / 1000))"; }
took cpu xz -6 -c /tmp/input
took disk dd if=/dev/zero of=/var/overhead bs=64k count=60 oflag=dsync status=none
took calls dd if=/dev/zero of=/dev/null bs=512 count=4000 status=none
JOBS
untraced() { for _ in 1 2; do bash /tmp/jobs.sh | sed 's/^/none /'; done; }
untraced >/dev/null
for tracer in lttng perf ftrace; do
  untraced
  bperf record --loads 1 --repeats 3 --tracer $tracer --no-analysis --output /tmp/overhead -- bash /tmp/jobs.sh
  grep -v '^#' /tmp/overhead/workload.log | sed "s/^/$tracer /"
  rm -r /tmp/overhead
done
untraced
