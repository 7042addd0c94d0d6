# Varnish serves a picture of 60 kB from its cache, over a link of 400 Mbit/s or of 10.
box pictures 4; box far 7; head -c 60000 /dev/urandom >/tmp/run/picture
inside pictures php -n -S 0.0.0.0:8000 -t /tmp/run 2>/dev/null & listening $NET.4 8000
varnish_with "backend pictures { .host = \"$NET.4:8000\"; } sub vcl_backend_response { set beresp.ttl = 1y; }"
over_link() {
  shape far rate "$2"
  THINK_MS=60 measure "$1" nsenter --net=/run/netns/far clients $NET.3 8080 @LOAD 12 /tmp/run/requests /picture
}
over_link varnish-wide-link 400mbit
over_link varnish-narrow-link 10mbit
