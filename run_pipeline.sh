#!/usr/bin/env bash
# Runs the pipelines, and sets up .venv first if need be. This is what cron calls.
#
#   ./run_pipeline.sh                    the pipelines that are due
#   ./run_pipeline.sh sales --dry-run    any arguments of `headrace run`
#   ./run_pipeline.sh status             any other command of `headrace`
set -euo pipefail

KEEP_LOG_DAYS=14
root=$(CDPATH='' cd -P -- "$(dirname -- "$(readlink -f -- "$0")")" && pwd)

# Signals are ignored here, so that the last words of a run that is stopped still reach the log.
copy_to_log() {
    trap '' HUP INT PIPE TERM
    exec tee -a "$log" 2>/dev/null
}

start_log() {
    log="$root/logs/$(date +%F).log"
    if ! (umask 077 && mkdir -p "$root/logs" && echo "== $(date '+%F %T %Z') $*" >>"$log"); then
        echo "This run is not logged." >&2
        return
    fi
    find "$root/logs" -name '????-??-??.log' -mtime "+$KEEP_LOG_DAYS" -delete 2>/dev/null || true
    if [[ -t 2 ]]; then # the changing line of progress goes past the log
        exec 3>&2
        export HEADRACE_TERMINAL_FD=3
    fi
    if [[ /dev/fd/1 -ef /dev/fd/2 ]]; then
        exec > >(copy_to_log) 2>&1 # one copy keeps the lines in order
    else
        exec > >(copy_to_log) 2> >(copy_to_log >&2)
    fi
}

# The other commands print data, or need the terminal.
case "${1-}" in
    load | inspect | split | status | rejects | report | sql | db | dashboard | cron | init | help | -h | --help | --version) ;;
    *) start_log "$@" ;;
esac

bash "$root/scripts/setup_venv.sh" requirements.txt
exec "$root/.venv/bin/python" "$root/etl_pipeline.py" "$@"
