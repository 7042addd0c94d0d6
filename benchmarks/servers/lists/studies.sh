# Each server with one known limit, and its healthy twin. expected.json has the answers.
record php-cpu perf "nginx_php 12" 10 '/?rounds=40000'
record php-healthy perf "nginx_php 12" 10 '/?free=150'
record php-flock perf "nginx_php 12" 10 '/?locked=80&free=40'
record php-few-children perf "nginx_php 3" 10 '/?free=150'
record haproxy-maxconn perf "haproxy_php 2 12" 10 '/?free=150'
record haproxy-healthy perf "haproxy_php 100 12" 10 '/?free=150'
record apache-few-workers lttng "apache_php 2 12" 10 '/page.php?free=150'
record apache-healthy lttng "apache_php 12 12" 10 '/page.php?free=150'
record redis-slow-command lttng python_redis 10 /redis/60/sleep/40
record redis-healthy lttng python_redis 10 /redis/0/sleep/100
record go-channel lttng "go_channel 3" 10 /120
record go-channel-healthy lttng "go_channel 32" 10 /120
record python-lock ftrace python_threads 10 /lock/60/sleep/40
record python-healthy ftrace python_threads 10 /sleep/60/sleep/40
record asyncio-semaphore ftrace "python_semaphore 2" 10 /100
record asyncio-healthy ftrace "python_semaphore 32" 10 /100
CLOSE=1 record node-cluster-blocking perf "node_cluster 2" 10 /block/150
CLOSE=1 record node-cluster-healthy perf "node_cluster 2" 10 /timer/150
record node-tls-blocking lttng node_tls 10 /block/80
record node-tls-healthy lttng node_tls 10 /timer/150
record mariadb-hot-row perf mariadb_counters 10 0/80
record mariadb-healthy perf mariadb_counters 10 own/150
record memcached-small-pool perf "python_memcached 2" 10 /memcached/120
record memcached-healthy perf "python_memcached 12" 10 /memcached/120
record php-two-limits perf "nginx_php 2" 10 '/?locked=50&free=130'
