<?php
// Asks the partner for a price. A visitor with a session has the view counted there.
$path = $_SERVER['REQUEST_URI'];
if ($path != '/anonymous') {
    session_start();
    $_SESSION['views'] = ($_SESSION['views'] ?? 0) + 1;
    if ($path == '/close-early') session_write_close();
}
$partner = pfsockopen(getenv('PARTNER'), 80);
fwrite($partner, "GET / HTTP/1.1\r\nHost: partner\r\n\r\n");
fread($partner, 4096);
header('Content-Length: 3');
echo "ok\n";
