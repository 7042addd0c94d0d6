# Varnish passes requests to Erlang, which computes and calls a partner. Its container may use nine tenths of the CPU, or 3%.
partner 60; box tariffs 4
inside tariffs $(tariffs 1024 15000) & listening $NET.4 8000
varnish_with "backend tariffs { .host = \"$NET.4:8000\"; } sub vcl_recv { return (pass); }"
limit tariffs cpu.max "90000 100000"
web erlang-large-quota $NET.3 8080 /
limit tariffs cpu.max "3000 100000"
web erlang-small-quota $NET.3 8080 /
