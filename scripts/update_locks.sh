#!/usr/bin/env bash
# Rewrites requirements.txt and requirements-dev.txt from pyproject.toml. Needs uv.
# Pins that still fit are kept; pass --upgrade to move them.
set -euo pipefail
CDPATH='' cd -P -- "$(dirname -- "$0")/.."

compile() { uv pip compile - --quiet --universal --python-version 3.11 --no-header --no-annotate "$@"; }

echo '-e .[alerts]' | compile --output-file requirements.txt "$@"
{ echo '-e .[alerts,clickhouse,dask,s3]' && grep == requirements.txt; } |
    compile --group dev --output-file requirements-dev.txt "$@"
