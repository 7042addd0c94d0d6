# aiohttp asks through NATS. The consumers, in Ruby, call a partner: two that take one message at a time, or one with sixteen threads.
partner 60; broker; named mailer ruby; named signups python3
signups -m signups & listening 127.0.0.1 8000
mkfifo /tmp/run/subscribed
consumer() { mailer /opt/bin/mailer.rb "$@" >/tmp/run/subscribed & read -r </tmp/run/subscribed; }
consumer threaded 16
web nats-many-consumers 127.0.0.1 8000 /threaded
kill $!; wait $! || true
consumer plain 1; consumer plain 1
web nats-two-consumers 127.0.0.1 8000 /plain
