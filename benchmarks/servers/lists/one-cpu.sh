# For a machine with one CPU.
record php-cpu-single perf "nginx_php 12" 10 '/?rounds=40000'
measure php-cpu-single perf none "nginx_php 12" 8 10 '/?rounds=40000'
measure php-cpu perf cpus=1 "nginx_php 12" 8 10 '/?rounds=40000'
