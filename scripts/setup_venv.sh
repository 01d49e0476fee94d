#!/usr/bin/env bash
# Makes .venv hold what a lock file pins. Does nothing while the file and the project's place are as they were.
#
#   scripts/setup_venv.sh requirements.txt
#
# PYTHON chooses the interpreter for a new .venv.
set -euo pipefail
CDPATH='' cd -P -- "$(dirname -- "$0")/.."
exec >&2

lock=$1
installed=".venv/installed-$lock"

has_moved() { [[ -f .venv/place && $(<.venv/place) != "$PWD" ]]; }
is_set_up() { [[ -x .venv/bin/python && -f $installed && $(<"$installed") == "$(<"$lock")" ]] && ! has_moved; }
is_suitable() { "$1" -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null; }

# Cron's PATH is bare, so the usual homes of Python are tried too.
find_python() {
    local PATH=$PATH:/usr/local/bin:/opt/homebrew/bin:~/.local/bin candidate
    local candidates=(python3 python3.13 python3.12 python3.11 python ~/.pyenv/versions/3.1[123]*/bin/python)
    [[ -z ${PYTHON-} ]] || candidates=("$PYTHON")
    for candidate in "${candidates[@]}"; do
        is_suitable "$candidate" && command -v "$candidate" && return
    done
    echo "Error: Headrace needs Python 3.11, 3.12 or 3.13 with venv and pip (on Debian: apt install python3-venv)." >&2
    echo "Install one, or set PYTHON to its path." >&2
    exit 2
}

is_set_up && exit
python=$(find_python)

# The lock is on this file, and stays with the descriptor. Not every system has the flock program.
exec 9<scripts/setup_venv.sh
if ! "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX | fcntl.LOCK_NB)' 2>/dev/null; then
    echo "Another run is setting up .venv. Try again in a minute."
    exit 75
fi
is_set_up && exit

echo "Setting up .venv from $lock. This takes a minute or two, once."
if has_moved || ! is_suitable .venv/bin/python; then
    "$python" -m venv --clear --without-pip .venv
fi
echo "$PWD" >.venv/place
.venv/bin/python -m pip --version >/dev/null 2>&1 || .venv/bin/python -m ensurepip --default-pip >/dev/null
if ! .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-input --requirement "$lock"; then
    echo "Error: pip could not install $lock. Check the network, and run this again."
    exit 1
fi
# With the project on its path, `luigi --module etl_pipeline` needs no PYTHONPATH.
echo "$PWD" >"$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/project.pth"
# pip compiles what it installs, but not an engine that runs from the checkout.
[[ ! -d src/headrace ]] || .venv/bin/python -m compileall -q src/headrace
cp "$lock" "$installed"
