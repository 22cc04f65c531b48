#!/usr/bin/env bash
# Builds a virtual environment from the hash-pinned lock, and installs this checkout into it.
# With --light it is the small install, without torch. Run it again without that to add the rest.
# Does nothing when the environment is up to date. PYTHON names the interpreter to use.
set -euo pipefail

fail() { echo "setup.sh: $*" >&2; exit 1; }
light=
if [ "${1:-}" = --light ]; then light=yes; shift; fi
if [ $# -ne 1 ] || [[ $1 == -* ]]; then echo "usage: setup.sh [--light] VENV" >&2; exit 2; fi

here=$(cd "$(dirname "$0")" && pwd)
venv=$(realpath -m -- "$1")
if [ -n "$light" ] && [ -f "$venv/.stamp" ] && [ ! -f "$venv/.light" ]; then
  echo "setup.sh: $venv has the full install, and keeps it. For a light one, name a new folder." >&2
  light=
fi
lock="$here/requirements-${light:+light-}$(uname -m).txt"
[ "$(uname -s)" = Linux ] && [ -f "$lock" ] ||
  fail "the locks are for Linux on x86_64 and aarch64. Elsewhere, try: pip install '$here'"

# The compiler and the built kernel are part of the stamp, so installing one or deleting the other rebuilds.
stamp() {
  local kernels="$here/src/kitten_speech/kernels"
  { echo "$here"; command -v "${CC:-cc}" || true; ls "$kernels"/_kernel*.so || true
    cat "$lock" "$here/pyproject.toml" "$here/setup.py" "$kernels"/csrc/*; } 2>/dev/null | sha256sum
}
current() { [ -x "$venv/bin/python" ] && [ "$(cat "$venv/.stamp" 2>/dev/null)" = "$(stamp)" ]; }
current && exit 0

exec 9<"$here/setup.sh"
flock 9  # two first runs at once must not install over each other
current && exit 0

newest=$([ -n "$light" ] && echo 14 || echo 12)
fits() { "$1" -c "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $newest))" 2>/dev/null; }
find_python() {
  for name in ${PYTHON:-python3.12 python3.11 python3.13 python3.14 python3}; do
    if fits "$name"; then
      echo "$name"
      return
    fi
  done
  fail "found no Python from 3.11 to 3.$newest. Install one, or name it: PYTHON=/path/to/python3.12"
}

if [ ! -f "$venv/pyvenv.cfg" ] && [ -n "$(ls -A "$venv" 2>/dev/null)" ]; then
  fail "$venv holds other files and is not a virtual environment. Name a new folder."
fi
if [ -f "$venv/.light" ] && [ -x "$venv/bin/python" ] && ! fits "$venv/bin/python"; then
  fail "the full install needs Python 3.11 or 3.12, and $venv has another. Delete it, or name a new folder."
fi
if [ -n "$light" ]; then
  echo "Setting up $venv, without torch." >&2
elif [ -f "$venv/.stamp" ] && [ ! -f "$venv/.light" ]; then
  echo "Updating $venv." >&2
else
  echo "Setting up $venv. This downloads about 3 GB." >&2
fi
if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
  python=$(find_python)
  "$python" -m venv "$venv" >&2 || fail "$python cannot make a virtual environment. On Debian or Ubuntu: apt install python3-venv"
fi
if [ ! -x "$venv/bin/uv" ]; then
  # uv installs the rest several times faster than pip. Its own entry in the lock pins it.
  awk '/^[^ ]/ { keep = /^uv==/ } keep' "$lock" >"$venv/uv.txt"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --require-hashes -r "$venv/uv.txt" >&2
  rm "$venv/uv.txt"
fi
install() { "$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --no-deps "$@" >&2; }
# Without bytecode, the first start spends half a minute compiling torch and transformers.
install --require-hashes --compile-bytecode -r "$lock"
install --no-build-isolation --reinstall-package kitten-speech --editable "$here"
compgen -G "$here/src/kitten_speech/kernels/_kernel*.so" >/dev/null ||
  echo "setup.sh: the CPU kernel was not built. The fast decodes on a CPU need it. Install gcc or clang." >&2
if [ -n "$light" ]; then
  "$venv/bin/uv" pip uninstall --quiet --python "$venv/bin/python" setuptools >&2  # only the build needs its 10 MB
  touch "$venv/.light"
  stamp >"$venv/.stamp"
  exit 0
fi
rm -f "$venv/.light"
# Only a warning, since a CPU needs none of this. The load repeats it where it matters.
"$venv/bin/python" -I -c '
from kitten_speech.models.kitten2.cuda.compiler import build_tools_problem
if problem := build_tools_problem():
    print("setup.sh:", problem)' >&2
stamp >"$venv/.stamp"
