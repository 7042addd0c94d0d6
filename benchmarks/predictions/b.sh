# Node, PHP-FPM behind nginx, and Puma. Each study is followed by its changes, which are really made and run at the top load.
changed() { LOADS=8 web "$@"; }

cat >/tmp/run/render.js <<'NODE'
require("http").createServer({keepAliveTimeout: 0, requestTimeout: 0}, (request, answer) =>
  answer.end(require("crypto").pbkdf2Sync("page", "salt", +request.url.slice(1), 8, "sha256").toString("hex"))).listen(8000)
NODE
box render 7; inside render node /tmp/run/render.js & listening $NET.7 8000
web node-loop $NET.7 8000 /500
changed node-loop-half-the-work $NET.7 8000 /250
THINK_MS=15 web node-with-pauses $NET.7 8000 /500
stop render

cat >/opt/bin/price.php <<'PHP'
<?php
[, $rounds, $sleep_ms] = explode('/', $_SERVER['REQUEST_URI']);
for ($i = 0, $sum = 0, $rounds = (int) $rounds; $i < $rounds; $i++) $sum += $i * $i % 7;
if ($sleep_ms) usleep(1000 * $sleep_ms);
header('Content-Length: 3');
echo "ok\n";
PHP
box shop 4; php_fpm 2; nginx_before price.php ""
web php-two-children $NET.3 8080 /40000/10
web php-sleeping $NET.3 8080 /0/20
stop shop; php_fpm 6
changed php-two-children-six $NET.3 8080 /40000/10
changed php-sleeping-six $NET.3 8080 /0/20
limit shop cpu.max "15000 100000"; web php-quota $NET.3 8080 /40000/0
limit shop cpu.max "45000 100000"; changed php-quota-tripled $NET.3 8080 /40000/0
stop shop

cat >/tmp/run/report.ru <<'RUBY'
run ->(request) { request["PATH_INFO"][1..].to_i.times.sum { |i| i * i % 7 }; [200, {"content-length" => "3"}, ["ok\n"]] }
RUBY
puma -s -e production -t 8:8 -b tcp://127.0.0.1:9292 /tmp/run/report.ru & listening 127.0.0.1 9292
web ruby-threads 127.0.0.1 9292 /6000
changed ruby-threads-half-the-work 127.0.0.1 9292 /3000
