#!/usr/bin/env bash
# Sets B-Perf up and runs it: on the bundled studies, or else with the arguments given.
set -euo pipefail
here=$(dirname "$0")
"$here/setup.sh"
exec "$here/../.venv/bin/bperf" "${@:---demo}"
