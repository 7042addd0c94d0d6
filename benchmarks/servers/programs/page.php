<?php
// Sleeps for `locked` ms under a file lock and for `free` ms outside it, and computes `rounds` hashes.
if (isset($_GET['locked'])) {
    $file = fopen('/tmp/basket.lock', 'c');
    flock($file, LOCK_EX);
    usleep(1000 * $_GET['locked']);
    fclose($file);
}
if (isset($_GET['free'])) {
    usleep(1000 * $_GET['free']);
}
for ($digest = '', $round = $_GET['rounds'] ?? 0; $round > 0; $round--) {
    $digest = md5($digest);
}
header('Content-Length: 3');
echo "ok\n";
