# Runs as root in the virtual machine. See README.md. What out/ already has is passed over.
. ./study.sh
. ./servers.sh

# A run begins nothing new after this many seconds, and ends with status 3.
BUDGET=$(cat budget 2>/dev/null || echo 86400)

# serve "SERVER ARGUMENTS" PATH   Starts it, unless it is the one that runs, and warms it up.
serve() {
  ((SECONDS < BUDGET)) || exit 3
  if [[ ${running:-} != "$1" ]]; then
    [[ ! ${running:-} ]] || stop
    client=clients; $1; running=$1; listening "$port"
    [[ $1 != node* ]] || $client 127.0.0.1 "$port" 4 40 /dev/null /
  fi
  $client 127.0.0.1 "$port" 8 2 /dev/null "$2"
}

# record NAME TRACER "SERVER ARGUMENTS" COUNT PATH   Each client sends COUNT requests.
record() {
  wanted "$1" || return 0
  serve "$3" "$5"
  study "$1" "$2" "${LOADS:-1 2 4 8}" $client 127.0.0.1 "$port" @LOAD "$4" @LOG "$5"
}

repeats() {
  local load repeat
  for repeat in 1 2 3; do for load in $1; do
    $client 127.0.0.1 "$port" "$load" "$2" "/tmp/sweep/load-$load-run-$repeat.csv" "$3" || return
  done; done
}

# measure STUDY TRACER CHANGE "SERVER ARGUMENTS" "LOADS" COUNT PATH   Only the clients' logs are kept.
measure() {
  local place=out/sweeps/$1/$3
  [[ ! -e $place ]] || return 0
  serve "$4" "$7"; mkdir -p /tmp/sweep "out/sweeps/$1"
  export -f repeats; export client port
  "under_$2" /tmp/discarded bash -c 'repeats "$@"' - "$5" "$6" "$7" && cp -r /tmp/sweep "$place" || echo "FAILED $1 $3"
  rm -rf /tmp/discarded* /tmp/sweep; echo "measured $1 $3 at $SECONDS s"
}

if (($(nproc) == 1)); then . lists/one-cpu.sh; else . lists/studies.sh; . lists/sweeps.sh; fi
