#!/usr/bin/env bash
# Runs the tests, setting up .venv first when needed. Arguments go to pytest; --slow adds the slow tests.
set -euo pipefail
cd "$(dirname "$0")"
./setup.sh .venv
exec .venv/bin/python -m pytest "$@"
