# Apache serves 32 MB of files from a disk that takes 12 ms. Its container has room for all of them, or for 6 MB.
modprobe null_blk irqmode=2 completion_nsec=12000000 memory_backed=1 hw_queue_depth=1 gb=1
mke2fs -q -t ext4 -O ^has_journal -E lazy_itable_init=0,nodiscard -N 1024 /dev/nullb0 64M
mkdir -p /data; mount -o noatime /dev/nullb0 /data
head -c 32M /dev/zero | split -b 64K -d -a 3 - /data/; sync
# Apache's own code is read outside its container, so that the limit does not push it out.
cat /usr/sbin/apache2 /usr/lib/apache2/modules/mod_{mpm_event,authz_core}.so $(ldd /usr/sbin/apache2 | grep -o '/[^ ]*') >/dev/null
apache_with "" "DocumentRoot /data"
at_random() {
  THINK_MS=20 measure "$1" sh -c "exec clients $NET.3 8080 @LOAD 12 /tmp/run/requests \$(shuf -i 0-511 | xargs printf '/%03d ')"
}
limit front memory.max 256M
at_random apache-enough-memory
# Cached pages count against the group that read them, so Apache has to read them itself.
python3 -c 'import os, sys
for file in sys.argv[1:]: os.posix_fadvise(os.open(file, os.O_RDONLY), 0, 0, os.POSIX_FADV_DONTNEED)' /data/[0-9]*
limit front memory.max $(($(<"$(group front)/memory.current") + 6000000))
at_random apache-little-memory
