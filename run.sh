#!/usr/bin/env bash
# Runs kitten-speech from this checkout, setting up .venv first when needed.
set -euo pipefail
here=$(dirname "$0")
"$here/setup.sh" "$here/.venv"
exec "$here/.venv/bin/kitten-speech" "$@"
