# Runs as root in the virtual machine, in /job: each scenario in turn, with nothing left of the one before.
mkdir -p /opt/bin; cp bin/* programs/* /opt/bin; chmod -R a+rX /opt/bin
. ./lib.sh

mount -t cgroup2 none $GROUPS_AT; mkdir $GROUPS_AT/{system,user}.slice
echo +cpu +memory | tee $GROUPS_AT/{,system.slice/}cgroup.subtree_control >/dev/null
ip link add br0 type bridge; ip addr add $NET.1/24 dev br0; ip link set br0 up; sysctl -q net.ipv4.ip_forward=1

# At each start perf looks through the kernel's symbols for a few, which would take longer than the load does.
grep -E ' (_text|_stext|_etext|_edata)$' /proc/kallsyms >/tmp/kallsyms; mount --bind /tmp/kallsyms /proc/kallsyms
# Switching tracepoints on patches the kernel's code, which can hang the emulator: keep them on between runs.
mkfifo /tmp/counting
perf stat $(printf -- '-e %s ' 'raw_syscalls:*' $EVENTS) sh -c 'echo >/tmp/counting; exec sleep infinity' 2>/dev/null &
read -r </tmp/counting
# The clock leaps while the machine waits for its own disk, so perf is read from there before it matters.
under_perf /tmp/perf.data true

status=0
for scenario in scenarios/*.sh; do
  mkdir /tmp/run
  (set -e; echo $BASHPID >$GROUPS_AT/user.slice/cgroup.procs; . "$scenario")
  (($? == 0)) || { echo "FAILED $scenario"; tail /tmp/run/*.log; status=1; }
  for slice in system user; do
    echo 1 >$GROUPS_AT/$slice.slice/cgroup.kill
    while grep -q 'populated 1' $GROUPS_AT/$slice.slice/cgroup.events; do sleep 1; done
  done
  for name in $(ls /run/netns); do ip link del "v-$name"; ip netns del "$name"; rmdir "$(group "$name")"; done
  if mountpoint -q /data; then umount /data; modprobe -r null_blk; fi
  nft flush ruleset; rm -r /tmp/run
done
exit $status
