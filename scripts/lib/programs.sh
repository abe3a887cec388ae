# shellcheck shell=bash
# The project's own programs, as its scripts need them. Source it after common.sh.

BINARY_SIZE_LIMIT=$((1536 * 1024))

check_binary_size() {
    local size
    size=$(stat --dereference --format %s "$1")
    ((size <= BINARY_SIZE_LIMIT)) ||
        die "$1 is $size bytes, over the limit of $BINARY_SIZE_LIMIT (1.5 MiB)"
}

# image_tool: prints the path of ignfetch-image, which it builds unless IGNFETCH_IMAGE names one.
image_tool() {
    local target
    if [[ ${IGNFETCH_IMAGE-} ]]; then
        echo "$IGNFETCH_IMAGE"
        return
    fi
    need_rust
    target=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}")
    cargo build --locked --manifest-path "$ROOT/Cargo.toml" --target-dir "$target" \
        --features image --bin ignfetch-image >&2 || die "could not build ignfetch-image"
    echo "$target/debug/ignfetch-image"
}
