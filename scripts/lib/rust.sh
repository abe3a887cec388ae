# shellcheck shell=bash
# Cross compilers, and Rust's standard library for other targets. Source it after common.sh.

# Cross builds use other flags than `cargo build`, so they have a target directory of their own.
CROSS_TARGET_DIR=$(realpath -m "${IGNFETCH_CROSS_TARGET_DIR:-$ROOT/target/cross}")
# What the functions below add to the command line of `cross_cargo`.
CROSS_ARGUMENTS=()

# cross_cargo SUBCOMMAND TARGET ARGUMENT...
cross_cargo() {
    (cd "$ROOT" && cargo "$1" --locked --package ignfetch --target "$2" --target-dir "$CROSS_TARGET_DIR" \
        "${CROSS_ARGUMENTS[@]}" "${@:3}")
}

# use_gcc ARCH TARGET: compiles ring's C and links with Debian's gcc for ARCH.
use_gcc() {
    local gcc=$1-linux-gnu-gcc target=${2//-/_}
    need_packages gcc libc6-dev
    [[ $1 == "$(uname -m)" ]] || need_packages "gcc-${1/_/-}-linux-gnu"
    export "CC_$target=$gcc" "AR_$target=$1-linux-gnu-ar" "CARGO_TARGET_${target^^}_LINKER=$gcc"
}

# use_musl_headers ARCH TARGET: compiles C against musl's headers and none of the machine's.
use_musl_headers() {
    local musl builtin
    musl=$(unpacked_package "$1" musl-dev)
    builtin=$("$1-linux-gnu-gcc" -print-file-name=include)
    export CC_SHELL_ESCAPED_FLAGS=1
    export "CFLAGS_${2//-/_}=-nostdinc -isystem '$musl/usr/include/$1-linux-musl' -isystem '$builtin'"
}

# use_standard_library TARGET CRATES: takes rustup's build if there is one, else builds CRATES.
use_standard_library() {
    [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup_add target "$1" ||
        build_standard_library "$2"
}

# build_standard_library CRATES: compiles these crates of the standard library with the program.
build_standard_library() {
    if [[ ! -d $(rustc --print sysroot)/lib/rustlib/src/rust/library ]] && ! rustup_add component rust-src; then
        use_sysroot_with_source
    fi
    # Cargo keeps -Zbuild-std from a stable compiler unless this is set.
    export RUSTC_BOOTSTRAP=1
    CROSS_ARGUMENTS+=("-Zbuild-std=$1")
}

# rustup_add target|component NAME
rustup_add() {
    command -v rustup >/dev/null || return
    say "adding the $1 $2 with rustup"
    with_lock rustup rustup --quiet "$1" add "$2"
}

# Cargo looks for the source in the sysroot. To leave the toolchain as it is, this makes a second
# sysroot out of links to the first and conda-forge's copy of the source.
use_sysroot_with_source() {
    local version sysroot name
    version=$(rustc --version | cut -d ' ' -f 2)
    command -v micromamba >/dev/null ||
        die "the source of Rust $version is needed: install rust-src, rustup or micromamba"
    name=$(rustc --print sysroot | cksum | cut -d ' ' -f 1)
    sysroot=$(cached "sysroots/$version-$name" make_sysroot "$version")
    export RUSTC=$sysroot/rustc
}

# make_sysroot VERSION DIRECTORY
make_sysroot() {
    local original
    original=$(rustc --print sysroot)
    say "downloading the source of Rust $1 from conda-forge into $CACHE"
    rmdir "$2"
    micromamba create --yes --quiet --no-deps --always-copy --prefix "$2" --channel conda-forge "rust-src==$1"
    ln -s "$original"/lib/rustlib/*-*-*/ "$2/lib/rustlib/"
    # shellcheck disable=SC2016 # the wrapper expands these
    printf '#!/bin/bash\nexec %q --sysroot "${0%%/*}" "$@"\n' "$original/bin/rustc" >"$2/rustc"
    chmod +x "$2/rustc"
}
