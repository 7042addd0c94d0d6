# Go computes and calls a partner, behind a published port. It is alone, or beside a container of far more weight that compresses.
partner 60; box orders 4; box archive 7; publish 80 $NET.4:8000
inside orders orders :8000 & listening $NET.4 8000
web go-alone $NET.1 80 /signed
limit archive cpu.weight 1500
# The clients and the tracer do not suffer from the neighbour.
echo 10000 >$GROUPS_AT/user.slice/cpu.weight
inside archive xz -1 </dev/urandom >/dev/null &
web go-beside-xz $NET.1 80 /signed
echo 100 >$GROUPS_AT/user.slice/cpu.weight
