# shellcheck shell=bash
# For BASH_ENV. Before each command of the script this looks at the files under WATCHED, and kills
# the script once it has seen them change CHANGES_LEFT times.
unset BASH_ENV

look_at_files() {
    local now
    ((BASHPID == $$)) || return 0
    now=$(find "$WATCHED" -type f -printf '%p %i %s %m %T@\n')
    [[ $now == "${files_seen-$now}" ]] || ((--CHANGES_LEFT > 0)) || kill -KILL $$
    files_seen=$now
}

set -o functrace
trap look_at_files DEBUG
