#!/usr/bin/env bash
# fetch.sh ROOT [--with full|emb4|student_w4]: downloads and checks the pinned weights.
exec "$(dirname "$0")/run.sh" fetch "$@"
