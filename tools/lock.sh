#!/usr/bin/env bash
# Regenerates both locks from pyproject.toml. Versions stay as they are unless you pass
# --upgrade or --upgrade-package NAME.
set -euo pipefail
cd "$(dirname "$0")/.."
for arch in x86_64 aarch64; do
  "${UV:-.venv/bin/uv}" pip compile pyproject.toml --group dev --group moshi --quiet --generate-hashes --no-annotate \
    --python-version 3.11 --python-platform "$arch-manylinux_2_28" \
    --custom-compile-command tools/lock.sh --output-file "requirements-$arch.txt" "$@"
done
