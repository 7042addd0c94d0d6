# Puma calls a partner, and counts a vote in Redis, whose log is on a disk that takes 50 ms. Redis syncs once a second, or before it answers.
# One sync serves all the commands that have gathered, so the latency levels off at two syncs.
modprobe null_blk irqmode=2 completion_nsec=50000000 memory_backed=1 hw_queue_depth=1 gb=1
mke2fs -q -t ext4 -b 4096 -E lazy_itable_init=0,nodiscard -N 128 /dev/nullb0 64M
mkdir -p /data; mount -o noatime /dev/nullb0 /data
partner 30; box database 5
inside database redis-server --protected-mode no --dir /data --save '' --appendonly yes --appendfsync everysec \
  >/tmp/run/redis.log & listening $DATABASE 6379
puma -s -e production -t 16:16 -b tcp://127.0.0.1:9292 /opt/bin/votes.ru & listening 127.0.0.1 9292
web redis-sync-each-second 127.0.0.1 9292 /
redis-cli -h $DATABASE config set appendfsync always >/dev/null
web redis-sync-always 127.0.0.1 9292 /
