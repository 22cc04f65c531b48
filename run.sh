#!/usr/bin/env bash
# Runs kitten-speech from this checkout, setting up .venv first when needed.
set -euo pipefail
here=$(dirname "$0")
if [ -f "$here/.venv/.light" ]; then
  "$here/setup.sh" --light "$here/.venv"
else
  "$here/setup.sh" "$here/.venv"
fi
exec "$here/.venv/bin/kitten-speech" "$@"
