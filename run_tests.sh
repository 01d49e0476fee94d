#!/usr/bin/env bash
# Installs the locked development dependencies into .venv if need be, and runs the tests.
#
#   ./run_tests.sh                  all but the slow ones
#   ./run_tests.sh -m slow          those
#   ./run_tests.sh tests/cli -x     any arguments of pytest; a path selects its slow tests too
#   ./run_tests.sh --setup          only install
set -euo pipefail
CDPATH='' cd -P -- "$(dirname -- "$0")"

bash scripts/setup_venv.sh requirements-dev.txt
marks="not slow"
[[ $* != *tests* ]] || marks=""
[[ ${1-} == --setup ]] || exec .venv/bin/python -m pytest --numprocesses 2 -m "$marks" "$@"
