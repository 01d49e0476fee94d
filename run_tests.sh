#!/usr/bin/env bash
# Installs the locked development dependencies into .venv if need be, and runs the tests.
#
#   ./run_tests.sh                  all of them
#   ./run_tests.sh tests/cli -x     any arguments of pytest
#   ./run_tests.sh --setup          only install
set -euo pipefail
CDPATH='' cd -P -- "$(dirname -- "$0")"

bash scripts/setup_venv.sh requirements-dev.txt
[[ ${1-} == --setup ]] || exec .venv/bin/python -m pytest --numprocesses 2 "$@"
