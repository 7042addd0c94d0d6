# Each function starts a server, and sets the port that its clients use. `stop` ends all that were started.
started=()
start() { setsid "$@" & started+=($!); }
stop() { kill "${started[@]}"; wait "${started[@]}" 2>/dev/null; started=(); }
cp -r programs /opt/programs

# php_fpm CHILDREN
php_fpm() {
  printf '%s\n' '[global]' 'error_log=/tmp/fpm.log' '[www]' 'user=www-data' 'listen=/tmp/fpm.sock' 'listen.mode=0666' \
    'pm=static' "pm.max_children=$1" >/tmp/fpm.conf
  rm -f /tmp/fpm.sock; start php-fpm8.2 -n -F -y /tmp/fpm.conf
  until [[ -S /tmp/fpm.sock ]]; do sleep 0.3; done
}

# nginx_with DIRECTIVES
nginx_with() {
  echo "daemon off; pid /tmp/nginx.pid; error_log /tmp/nginx.log; events {} http { access_log off; server { listen 80; $1 } }" >/tmp/nginx.conf
  start nginx -c /tmp/nginx.conf; port=80
}

# nginx_php CHILDREN
nginx_php() {
  php_fpm "$1"
  nginx_with 'location / { include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME /opt/programs/page.php; fastcgi_pass unix:/tmp/fpm.sock; }'
}

# apache_php WORKERS CHILDREN
apache_php() {
  local module
  php_fpm "$2"
  { for module in mpm_prefork authz_core proxy proxy_fcgi; do echo "LoadModule ${module}_module /usr/lib/apache2/modules/mod_$module.so"; done
    printf '%s\n' 'ServerName guest' 'Listen 127.0.0.1:82' 'PidFile /tmp/apache.pid' 'ErrorLog /tmp/apache.log' 'User www-data' 'Group www-data' \
      'DefaultRuntimeDir /tmp' 'KeepAlive Off' 'DocumentRoot /opt/programs' 'SetHandler "proxy:unix:/tmp/fpm.sock|fcgi://localhost"' \
      'SetEnvIf Host . ap_trust_cgilike_cl' {StartServers,MinSpareServers,ServerLimit,MaxRequestWorkers}" $1" 'MaxSpareServers 64'
  } | sed '1i LoadModule setenvif_module /usr/lib/apache2/modules/mod_setenvif.so' >/tmp/apache.conf
  start apache2 -f /tmp/apache.conf -DFOREGROUND; port=82
}

# haproxy_php MAXCONN CHILDREN
haproxy_php() {
  nginx_php "$2"; listening 80
  printf '%s\n' defaults 'mode http' 'timeout '{connect,client,server,queue}' 60s' 'listen web' 'bind 127.0.0.1:83' \
    "server back 127.0.0.1:80 maxconn $1" >/tmp/haproxy.cfg
  start haproxy -db -f /tmp/haproxy.cfg; port=83
}

# node_cluster WORKERS
node_cluster() {
  rm -f /tmp/cluster.ready; start node /opt/programs/site.js 3000 "$1"; port=3000
  until [[ -e /tmp/cluster.ready ]]; do sleep 0.3; done
}

python_threads() { start python3 /opt/programs/threaded.py "$@"; port=8000; }

python_redis() {
  start redis-server --save '' --enable-debug-command yes --logfile /tmp/redis.log --dir /tmp; listening 6379
  python_threads
}

# python_semaphore PERMITS
python_semaphore() { start python3 /opt/programs/semaphore.py "$1"; port=8000; }

# go_channel WORKERS
go_channel() { start thumbnails "$1"; port=8090; }

# python_memcached CONNECTIONS
python_memcached() { start memcached -u nobody -l 127.0.0.1; listening 11211; python_threads "$1"; }

node_tls() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=guest -addext subjectAltName=DNS:guest \
    -keyout /tmp/key.pem -out /tmp/cert.pem 2>/dev/null
  TLS=/tmp start node /opt/programs/site.js 3443; port=3443 client="python3 /opt/programs/other_clients.py https"
}

mariadb_counters() {
  start mariadbd --no-defaults --user=mysql --datadir=/var/lib/mysql --socket=/tmp/mariadb.sock --bind-address=127.0.0.1 \
    --skip-grant-tables --skip-name-resolve --innodb-flush-log-at-trx-commit=0 --log-error=/tmp/mariadb.log
  until mariadb -S /tmp/mariadb.sock -e 'select 1' &>/dev/null; do sleep 1; done
  mariadb -S /tmp/mariadb.sock -e 'create or replace database shop; use shop;
    create table counters (id int primary key, n int) select seq id, 0 n from seq_0_to_99'
  port=3306 client="python3 /opt/programs/other_clients.py mariadb"
}
