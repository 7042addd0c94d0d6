# Caddy, PHP-FPM and MariaDB in three containers. A transaction calls a partner while it holds a row: the same for all, or its own.
partner 60; shop 100; publish 80 $NET.3:8080
caddy_with "reverse_proxy $NET.4:9000 {
  transport fastcgi {
    env SCRIPT_FILENAME /opt/bin/shop.php
  }
}"
web mariadb-own-rows $NET.1 80 /redeem-own
web mariadb-one-row $NET.1 80 /redeem-shared
