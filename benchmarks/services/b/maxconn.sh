# HAProxy balances over two containers of Go, and lets each have sixteen requests at once, or two.
partner 60; box front 3
for place in 4 7; do box orders$place $place; inside orders$place orders :8000 & listening $NET.$place 8000; done
with_maxconn() {
  printf '%s\n' global 'maxconn 500' defaults 'mode http' 'timeout connect 1d' 'timeout client 1d' 'timeout server 1d' 'http-reuse always' \
    'listen shop' 'bind :8080' 'balance leastconn' "default-server maxconn $2 pool-purge-delay 1d" \
    "server first $NET.4:8000" "server second $NET.7:8000" >/tmp/run/haproxy.conf
  inside front haproxy -f /tmp/run/haproxy.conf & listening $NET.3 8080
  web "$1" $NET.3 8080 /signed
  stop front
}
with_maxconn haproxy-high-maxconn 16
with_maxconn haproxy-low-maxconn 2
