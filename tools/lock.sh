#!/usr/bin/env bash
# Regenerates the locks from pyproject.toml. Versions stay as they are unless you pass
# --upgrade or --upgrade-package NAME.
set -euo pipefail
cd "$(dirname "$0")/.."
for arch in x86_64 aarch64; do
  compile() {
    "${UV:-.venv/bin/uv}" pip compile pyproject.toml --quiet --generate-hashes --no-annotate \
      --python-version 3.11 --python-platform "$arch-manylinux_2_28" --custom-compile-command tools/lock.sh "$@"
  }
  compile --extra full --group dev --group moshi --output-file "requirements-$arch.txt" "$@"
  # The same versions, so that both installs give the same audio.
  compile --group setup --group kittenml --excludes tools/not-light.txt --constraints "requirements-$arch.txt" \
    --output-file "requirements-light-$arch.txt"
done
