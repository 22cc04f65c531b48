#!/usr/bin/env bash
# Runs the tests, setting up .venv first when needed. Arguments go to pytest.
# --slow adds the slow tests, as CI does, and --thorough runs all.
set -euo pipefail
cd "$(dirname "$0")"
./setup.sh .venv
# Most tests keep only one core busy, so two run at once (-n 0 turns that off). Spinning threads would slow the other.
export OMP_WAIT_POLICY=passive
exec .venv/bin/python -m pytest --numprocesses 2 --dist loadgroup "$@"
