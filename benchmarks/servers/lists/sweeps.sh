# Each change is really made. It applies to the study's limit in expected.json, unless it names another process and kind.
# lanes: how many are served at once. hold: a factor on the time held. gone: the same work with no queue. none: the study again.
measure php-two-limits perf none "nginx_php 2" 8 10 '/?locked=50&free=130'
measure php-two-limits perf lanes=3 "nginx_php 3" 8 10 '/?locked=50&free=130'
measure php-two-limits perf gone "nginx_php 24" 8 10 '/?locked=50&free=130'
measure php-flock perf none "nginx_php 12" 8 10 '/?locked=80&free=40'
measure php-flock perf hold=0.5 "nginx_php 12" 8 10 '/?locked=40&free=40'
measure php-flock perf gone "nginx_php 12" 8 10 '/?free=120'
measure php-flock perf process=php-fpm8.2,kind=thread,lanes=24 "nginx_php 24" 8 10 '/?locked=80&free=40'
measure php-few-children perf none "nginx_php 3" "8 16" 10 '/?free=150'
measure php-few-children perf hold=0.5 "nginx_php 3" 8 10 '/?free=75'
measure php-few-children perf lanes=6 "nginx_php 6" "8 16" 10 '/?free=150'
measure php-few-children perf gone "nginx_php 24" 8 10 '/?free=150'
measure haproxy-maxconn perf none "haproxy_php 2 12" 8 10 '/?free=150'
measure haproxy-maxconn perf lanes=4 "haproxy_php 4 12" "8 16" 10 '/?free=150'
measure haproxy-maxconn perf gone "haproxy_php 100 12" "8 16" 10 '/?free=150'
measure redis-slow-command lttng none python_redis 8 10 /redis/60/sleep/40
measure redis-slow-command lttng hold=0.5 python_redis 8 10 /redis/30/sleep/40
measure apache-few-workers lttng none "apache_php 2 12" 8 10 '/page.php?free=150'
measure apache-few-workers lttng process=php-fpm8.2,kind=thread,lanes=24 "apache_php 2 24" 8 10 '/page.php?free=150'
measure go-channel lttng none "go_channel 3" "8 16" 10 /120
measure go-channel lttng hold=0.5 "go_channel 3" 8 10 /60
measure go-channel lttng lanes=6 "go_channel 6" "8 16" 10 /120
measure go-channel lttng gone "go_channel 32" 8 10 /120
measure mariadb-hot-row perf none mariadb_counters 8 10 0/80
measure mariadb-hot-row perf hold=0.5 mariadb_counters 8 10 0/40
measure mariadb-hot-row perf gone mariadb_counters 8 10 own/80
measure php-cpu perf none "nginx_php 12" 8 10 '/?rounds=40000'
measure php-cpu-single perf cpus=2 "nginx_php 12" 8 10 '/?rounds=40000'
measure php-cpu perf process=php-fpm8.2,kind=thread,lanes=24 "nginx_php 24" 8 10 '/?rounds=40000'
