#!/usr/bin/env bash
# Installs what is missing: system packages with apt, and B-Perf into .venv. With `dev`, the tests' tools too.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  python3-venv babeltrace2 python3-bt2 linux-perf trace-cmd fonts-dejavu-core
  libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libwayland-client0 libwayland-cursor0 libx11-xcb1
  libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0
  libxcb-sync1 libxcb-xfixes0 libxcb-xkb1 libxkbcommon-x11-0
)
wanted=.
if [[ ${1:-} == dev ]]; then
  packages+=(g++ liblttng-ust-dev lttng-tools poppler-utils xauth xdotool xvfb xz-utils)
  wanted='.[dev]'
fi

stamp=.venv/set-up-${1:-run}
[[ $stamp -nt pyproject.toml && $stamp -nt resources/setup.sh ]] && exit

if command -v apt-get >/dev/null; then
  missing=()
  for package in "${packages[@]}"; do
    # Newer releases renamed some libraries with the suffix t64.
    states=$(dpkg-query -W -f '${db:Status-Status}\n' "$package" "${package}t64" 2>/dev/null || true)
    grep -qx installed <<<"$states" || missing+=("$package")
  done
  if ((${#missing[@]})); then
    echo "Installing ${missing[*]}" >&2
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    # Ubuntu packs perf with its kernel.
    apt-cache show linux-perf 2>/dev/null | grep -c ^Package >/dev/null || missing=("${missing[@]/linux-perf/linux-tools-generic}")
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
  fi
else
  echo "There is no apt here. If a library turns out to be missing, B-Perf will name it." >&2
fi

python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "B-Perf needs Python 3.11 or later: set PYTHON to one." >&2
  exit 1
fi
[[ -x .venv/bin/pip ]] || "$python" -m venv .venv
echo "Installing B-Perf into .venv" >&2
.venv/bin/pip install --quiet --no-compile --disable-pip-version-check --editable "$wanted" >&2
# With this, a copy of site-packages and bperf_gui is a whole recorder, for a machine without pip.
[[ ! -e .venv/bin/austin ]] || install -D .venv/bin/austin "$(echo .venv/lib/python3*/site-packages)/bin/austin"
# Where Python may not write byte code, each start would parse the sources. pip would make it on one core, for
# the libraries' tests too, and not for an editable install. Qt has templates that are no Python.
.venv/bin/python -m compileall -q -j 0 -x '/tests/|/PySide6/scripts/' .venv/lib bperf_gui >&2
touch "$stamp"
