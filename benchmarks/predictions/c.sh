# asyncio, forked Puma and PHP-FPM, all CPU-bound. No change to the model was led by these.
changed() { LOADS=8 web "$@"; }

cat >/tmp/run/invoices.py <<'PYTHON'
import hashlib
from aiohttp import web
async def sign(request):
    return web.Response(text=hashlib.pbkdf2_hmac("sha256", b"invoice", b"salt", int(request.match_info["rounds"])).hex())
app = web.Application()
app.router.add_get("/{rounds}", sign)
web.run_app(app, port=8000, print=None, access_log=None, keepalive_timeout=99999)
PYTHON
box invoices 7; inside invoices python3 /tmp/run/invoices.py & listening $NET.7 8000
web asyncio-loop $NET.7 8000 /600
changed asyncio-loop-half-the-work $NET.7 8000 /300
limit invoices cpu.max "25000 100000"; web asyncio-quota $NET.7 8000 /600
limit invoices cpu.max "50000 100000"; changed asyncio-quota-doubled $NET.7 8000 /600
stop invoices

cat >/tmp/run/ledger.ru <<'RUBY'
run ->(request) { (1..request["PATH_INFO"][1..].to_i).map(&:to_s).join.size; [200, {"content-length" => "3"}, ["ok\n"]] }
RUBY
box ledger 8; inside ledger puma -s -e production -w 2 -t 4:4 -b tcp://0.0.0.0:9292 /tmp/run/ledger.ru & listening $NET.8 9292; sleep 20
web ruby-workers $NET.8 9292 /6000
changed ruby-workers-half-the-work $NET.8 9292 /3000
stop ledger

cat >/opt/bin/thumbnail.php <<'PHP'
<?php
for ($i = (int) substr($_SERVER['REQUEST_URI'], 1), $digest = ''; $i > 0; $i--) $digest = md5($digest . $i);
header('Content-Length: 3');
echo "ok\n";
PHP
box shop 4; php_fpm 4; nginx_before thumbnail.php ""
web php-hashing $NET.3 8080 /4000
changed php-hashing-half-the-work $NET.3 8080 /2000
THINK_MS=25 web php-with-pauses $NET.3 8080 /4000
stop shop
