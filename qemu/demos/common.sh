# shellcheck shell=bash
# What the demos share: their narration, and a collector and a Machine Config Server to watch.

MCS_PORT=22623
COLLECTOR_PORT=9622
PATIENCE_S=900
PROGRAMS=${CARGO_TARGET_DIR:-$ROOT/target}/debug

# build_programs ARCH: the boot images, the operator's programs and the stand-in for the server.
build_programs() {
    command -v cargo >/dev/null || die "Rust is missing: install the version that Cargo.toml names"
    need_packages gcc libc6-dev openssl
    need_qemu "$1"
    step "Building ignfetch for $1, the collector and the stand-in for the Machine Config Server"
    cargo build --locked --manifest-path "$ROOT/Cargo.toml" --workspace --all-features \
        --bin ignfetch-collector --bin ignfetch-image --bin mcs-standin
    IGNFETCH_IMAGE=$PROGRAMS/ignfetch-image "$ROOT/initramfs/build" "$1"
}

step() {
    printf '\n==== %s\n' "$*"
}

# labelled NAME: copies its input with a label on each line.
labelled() {
    # Firmware would clear your screen, and its progress lines overwrite the label.
    sed --unbuffered -E "s/\x1b\[[0-9;=?]*[A-Za-z]//g; s/\r+\$//; s/.*\r//; /^ *\$/d; s/^/$(printf '%-9s' "$1") | /"
}

fleet() {
    local token=()
    # A collector that listens beyond loopback has made one.
    [[ ! -e $work/read.token ]] || token=(--token-file "$work/read.token")
    "$PROGRAMS/ignfetch-collector" status "${token[@]}" "http://127.0.0.1:$COLLECTOR_PORT"
}

fleet_shows() {
    [[ $(fleet 2>&1) == *"$1"* ]]
}

# begin NAME: sets `work`, a scratch directory, and `log`. What is listed in `started` ends with the demo.
begin() {
    work=$(mktemp -d)
    log=$ROOT/target/artifacts/demo-$1.log
    started=()
    trap 'kill "${started[@]}" 2>/dev/null || true; wait "${started[@]}" || true; rm -rf "$work"' EXIT
    mkdir -p "${log%/*}"
    : >"$log"
}

# start_servers ADDRESS NAME POOL=FILE: they listen on ADDRESS, and $work/pointer.ign names the MCS.
start_servers() {
    "$PROGRAMS/mcs-standin" pki --dir "$work" --name "$2" --url "https://$2:$MCS_PORT/config/${3%%=*}"
    mkfifo "$work/script"
    exec {mcs_script}<>"$work/script"
    "$PROGRAMS/mcs-standin" serve --listen "$1:$MCS_PORT" --pki "$work" --script absent --pool "$3" \
        <&"$mcs_script" &> >(labelled mcs) &
    started+=($!)
    "$PROGRAMS/ignfetch-collector" serve --listen "$1:$COLLECTOR_PORT" --db "$work/reports.db" \
        &> >(labelled collector) &
    started+=($!)
    wait_until "the collector listens" fleet_shows "no machines"
}

# tell_mcs BEHAVIOUR
tell_mcs() {
    echo "$1" >&"$mcs_script"
}

# start_guest COMMAND...
start_guest() {
    timeout --foreground $PATIENCE_S "$@" </dev/null &> >(tee --append "$log" | labelled console) &
    started+=($!)
}

wait_for_guest() {
    wait "${started[-1]}" || die "the machine did not stop by itself; its console is in $log"
    unset 'started[-1]'
}

# show_report CODE
show_report() {
    wait_until "the collector had $1" fleet_shows "$1"
    wait_until "the console showed $1" grep -q "\"code\":\"$1\"" "$log"
    step "The machine is still retrying, and the collector already has its report"
    fleet | labelled collector
}
