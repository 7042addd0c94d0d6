#!/usr/bin/env bash
# Sets B-Perf up and runs its tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
resources/setup.sh dev
exec .venv/bin/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
