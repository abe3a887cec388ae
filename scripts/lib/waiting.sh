# shellcheck shell=bash
# shellcheck disable=SC2154 # the caller lists its processes in started
# Waits for at most PATIENCE_S seconds, which the caller sets. Source it after common.sh.

# wait_until WHAT COMMAND...: gives up if anything that was started has ended.
wait_until() {
    local what=$1 deadline=$((SECONDS + PATIENCE_S)) pid
    until "${@:2}"; do
        for pid in "${started[@]}"; do
            kill -0 "$pid" 2>/dev/null || die "a program ended before $what"
        done
        ((SECONDS < deadline)) || die "gave up waiting until $what"
        sleep 0.3
    done
}
