# Erlang listens with a backlog of 1024, or with its default of five. Each request comes on a new connection.
partner 100
with_backlog() {
  $(tariffs "$2" 0) & listening 127.0.0.1 8000
  # The clients do not give way to the server, just as if they had a machine of their own.
  LOADS="1 4 8 16" CLOSE=1 measure "$1" chrt -f 1 clients 127.0.0.1 8000 @LOAD 6 /tmp/run/requests /
  kill -9 $!; wait $! || true
}
with_backlog erlang-long-backlog 1024
with_backlog erlang-short-backlog 5
