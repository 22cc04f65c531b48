#!/usr/bin/env bash
# Runs the unit tests, the hashes, the gate and the bench. If all pass, writes the marker. See KITTEN-TTS2.md.
set -euo pipefail
here=$(dirname "$0")
if [ $# -lt 3 ] || [[ $1 == -* || $2 == -* || $3 == -* ]]; then
  echo "usage: qualify.sh ROOT VENV OUT [--model M] [--lm-decode D] [--audio-decode A] [--stream-policy P] [--marker FILE]" >&2
  echo "         [--graph-backend B] [--graph-tokens N] [--accept-baseline] [--device D] [--threads N] [--pins FILE]" >&2
  exit 2
fi
[ -x "$2/bin/python" ] || { echo "qualify.sh: $2 is not an environment. Make it with: setup.sh $2" >&2; exit 1; }
exec "$2/bin/python" -I "$here/qualify.py" run "$1" "$3" "${@:4}"
