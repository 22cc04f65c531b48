#!/usr/bin/env bash
# Runs kitten-speech from this checkout, setting up .venv first when needed.
set -euo pipefail
here=$(dirname "$0")
# A first install is the small one, unless there is an NVIDIA GPU. A later run keeps the kind that is there.
has_gpu() { nvidia-smi --list-gpus 2>/dev/null | grep '^GPU' >/dev/null; }
if [ -f "$here/.venv/.light" ] || { [ ! -f "$here/.venv/.stamp" ] && ! has_gpu; }; then
  "$here/setup.sh" --light "$here/.venv"
else
  "$here/setup.sh" "$here/.venv"
fi
exec "$here/.venv/bin/kitten-speech" "$@"
