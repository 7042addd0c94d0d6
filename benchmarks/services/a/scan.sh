# Apache, PHP-FPM and MariaDB in three containers. A page calls a partner, and finds a row by its key or by reading the whole table.
partner 60; shop 15000
apache_with "proxy proxy_fcgi" "ProxyPass / fcgi://$NET.4:9000/
ProxyFCGISetEnvIf true SCRIPT_FILENAME /opt/bin/shop.php"
web mariadb-by-key $NET.3 8080 /find-by-id
web mariadb-full-scan $NET.3 8080 /find-by-code
