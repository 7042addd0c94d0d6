<?php
// Redeems or finds a coupon. Each child keeps its connections to MariaDB and to the partner.
function ask_partner() {
    $partner = pfsockopen(getenv('PARTNER'), 80);
    fwrite($partner, "GET / HTTP/1.1\r\nHost: partner\r\n\r\n");
    fread($partner, 4096);
}

[$action, $which] = explode('-', substr($_SERVER['REQUEST_URI'], 1), 2);
$database = new mysqli('p:' . getenv('DATABASE'), 'root', '', 'shop');
if ($action == 'redeem') {
    $database->begin_transaction();
    $database->query('update coupons set uses = uses + 1 where id = ' . ($which == 'own' ? getmypid() % 100 + 1 : 7));
    ask_partner();
    $database->commit();
} else {
    ask_partner();
    $database->query('select uses from coupons where ' . ($which == 'by-id' ? 'id' : 'code') . ' = 7');
}
header('Content-Length: 3');
echo "ok\n";
