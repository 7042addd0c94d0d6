# nginx and PHP-FPM, in containers. All requests belong to one session, whose file PHP locks. The page closes it before its call, or does not.
partner 60; box shop 4
php_fpm 12 -d session.save_path=/tmp/run; nginx_before basket.php
export HEADER='Cookie: PHPSESSID=0123456789abcdef0123456789'
web php-session-closed $NET.3 8080 /close-early
web php-session-held $NET.3 8080 /keep-open
