# HAProxy takes HTTP/2 over TLS, and passes it to Puma, which has sixteen threads or three.
# HAProxy closes its connections to Puma, whose threads would otherwise each wait 200 ms on an idle one.
partner 60
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop -keyout - 2>/dev/null >/tmp/run/shop.pem
printf '%s\n' global 'maxconn 100' defaults 'mode http' 'timeout connect 1d' 'timeout client 1d' 'timeout server 1d' 'option http-server-close' \
  'listen shop' 'bind :8443 ssl crt /tmp/run/shop.pem alpn h2' 'server puma 127.0.0.1:9292' >/tmp/run/haproxy.conf
haproxy -f /tmp/run/haproxy.conf & listening 127.0.0.1 8443
with_threads() {
  puma -s -e production -t "$2:$2" -b tcp://127.0.0.1:9292 /opt/bin/rates.ru & listening 127.0.0.1 9292
  multiplexed "$1" https://127.0.0.1:8443/
  kill -9 $!; wait $! || true
}
with_threads puma-many-threads 16
with_threads puma-three-threads 3
