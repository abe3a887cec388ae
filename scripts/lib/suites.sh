# shellcheck shell=bash
# Builds the workspace's test programs, and runs them as root, several at a time.

TEST_OUTPUT=${CARGO_TARGET_DIR:-$ROOT/target}/test-run
# The test kit records here each code that a test has produced and asserted.
export IGNFETCH_TEST_CODES=$TEST_OUTPUT/codes

build_suites() {
    mkdir -p "$IGNFETCH_TEST_CODES"
    ARTIFACTS=$(cargo test --locked --workspace --all-features --no-run --message-format=json-render-diagnostics)
    # So that initramfs/build does not call cargo from within a test.
    IGNFETCH_IMAGE=$(jq -r 'select(.target.name == "ignfetch-image" and (.profile.test | not)).executable' <<<"$ARTIFACTS")
    export IGNFETCH_IMAGE
}

# list_suites: prints a line NAME, PACKAGE_DIRECTORY, PROGRAM for each, with tabs between.
list_suites() {
    jq -r 'select(.profile.test and .executable)
        | [.target.name, (.manifest_path | rtrimstr("/Cargo.toml")), .executable] | @tsv' \
        <<<"$ARTIFACTS" | sort
}

# run_suites AT_ONCE THREADS [ARGUMENT...]: runs the suites listed on standard input.
run_suites() {
    local at_once=$1 threads=$2 failures=$TEST_OUTPUT/failures.$BASHPID failed name package program
    shift 2
    # Ask for a password now, not from several jobs at once.
    as_root true </dev/null
    : >"$failures"
    while IFS=$'\t' read -r name package program; do
        # The status of `wait -n` is no use: it misses jobs that ended before it was called.
        while (($(jobs -rp | wc -l) >= at_once)); do wait -n || true; done
        { run_suite "$name" "$package" "$program" --test-threads "$threads" "$@" ||
            echo "$name" >>"$failures"; } </dev/null &
    done
    wait
    give_back_files
    failed=$(xargs <"$failures")
    rm "$failures"
    [[ -z $failed ]] || die "these suites failed: $failed"
}

# run_suite NAME PACKAGE_DIRECTORY PROGRAM ARGUMENT...: prints its output in one piece at the end.
run_suite() {
    local name=$1 package=$2 log=$TEST_OUTPUT/${3##*/}.log began=$SECONDS status=0 elevate=()
    shift 2
    ((EUID == 0)) || elevate=(sudo --preserve-env env "PATH=$PATH" "HOME=$HOME")
    (cd "$package" && CARGO_MANIFEST_DIR=$package "${elevate[@]}" "$@") &>"$log" || status=$?
    printf -- '---- %s (%d s)\n%s\n' "$name" $((SECONDS - began)) "$(<"$log")"
    return "$status"
}

# Tests that ran as root must not leave a user unable to build or clean.
give_back_files() {
    ((EUID != 0)) || return 0
    mkdir -p "$CACHE"
    as_root chown -R --from=0 "$(id -u):$(id -g)" "${TEST_OUTPUT%/*}"
    as_root find "$CACHE" -maxdepth 2 -user 0 -exec chown -h "$(id -u):$(id -g)" {} +
}
