# A gateway in Node takes HTTP/1, and calls nginx over one HTTP/2 connection. Behind that, PHP-FPM has twelve children or three.
partner 60; box shop 4; box gateway 7
nginx_before basket.php http2
inside gateway node /opt/bin/gateway.js http://$NET.3:8080 & listening $NET.7 8000
with_children() {
  php_fpm "$2"
  web "$1" $NET.7 8000 /anonymous
  stop shop
}
with_children gateway-many-children 12
with_children gateway-three-children 3
