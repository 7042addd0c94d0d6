<?php
// Publishes each line of its input to NATS. With `flush`, it waits until the broker has the line.
$broker = stream_socket_client('tcp://' . getenv('BROKER') . ':4222', context: stream_context_create(['socket' => ['tcp_nodelay' => true]]));
stream_set_timeout($broker, 999999);
fwrite($broker, "CONNECT {\"verbose\":false}\r\n");
$flushes = $argv[1] == 'flush';
while ($line = fgets(STDIN)) {
    fwrite($broker, 'PUB logs ' . strlen($line) . "\r\n$line\r\n" . ($flushes ? "PING\r\n" : ''));
    while ($flushes && ($reply = fgets($broker)) != "PONG\r\n") {
        if ($reply === false) exit(1);
    }
}
