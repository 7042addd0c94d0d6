# Go logs 12 kB a request to a pipe. Its reader sends each line to a distant NATS, and goes on at once or waits until it has arrived.
partner 60; broker delay 25ms; named shipper php
orders :8001 | shipper -n /opt/bin/shipper.php stream & listening 127.0.0.1 8001
web go-quick-shipper 127.0.0.1 8001 /logged
orders :8002 | shipper -n /opt/bin/shipper.php flush & listening 127.0.0.1 8002
web go-slow-shipper 127.0.0.1 8002 /logged
