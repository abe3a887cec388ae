# shellcheck shell=bash
# The bundle's directory, from which the packages are made too. A part of packaging/pack.

CYCLONEDX=0.5.10

# lay_out_bundle DIRECTORY HOSTARCH MANIFESTS NOTICES SBOM
lay_out_bundle() {
    local arch
    install -D -t "$1/bin" "$PROGRAMS/$2"/ignfetch{,-collector,-image}
    for arch in "${ARCHITECTURES[@]}"; do
        install -D -t "$1/lib/ignfetch/$arch" "$PROGRAMS/$arch/ignfetch"
    done
    mkdir -p "$1/lib/dracut/modules.d"
    cp --recursive --dereference "$ROOT/initramfs/dracut/50ignfetch" "$1/lib/dracut/modules.d"
    cp "$ROOT"/{README.md,CHANGELOG.md,LICENSE} "$HERE/Containerfile" "$4" "$1"
    # The pages for contributors are in a directory of their own.
    install -D -t "$1/docs" "$ROOT"/docs/*.*
    cp "$5" "$1/sbom.cdx.json"
    cp "$3" "$1/collector.yaml"
    # Git keeps no more than the executable bit; the rest came from the umask of a checkout.
    chmod -R u=rwX,go=rX "$1"
    write_checksums "$1"
}

write_checksums() {
    local sums
    sums=$(cd "$1" && find . -type f -printf '%P\0' | sort -z | xargs -0 sha256sum)
    echo "$sums" >"$1/SHA256SUMS"
}

# print_tar DIRECTORY NAME...: an archive that depends only on names, contents and modes.
print_tar() {
    tar --create --format ustar --sort name --owner 0 --group 0 --numeric-owner \
        --mtime "@$SOURCE_DATE_EPOCH" --directory "$1" "${@:2}"
}

# print_notices: the licences of all that is linked into the programs.
print_notices() {
    local cargo=(--manifest-path "$ROOT/Cargo.toml" --locked --all-features) linked name licence directory musl
    musl=$(unpacked_package "$(uname -m)" musl)
    printf '==== musl\n\n%s\n' "$(<"$musl/usr/share/doc/musl/copyright")"
    printf '\n==== The Rust standard library: MIT OR Apache-2.0\n'
    linked=$(cargo tree "${cargo[@]}" --package ignfetch --target x86_64-unknown-linux-musl \
        --edges normal,no-proc-macro --prefix none --format '{p}' | cut -d ' ' -f 1,2)
    cargo metadata "${cargo[@]}" --format-version 1 --filter-platform x86_64-unknown-linux-musl |
        jq -r --arg linked "$linked" '.packages[] | "\(.name) v\(.version)" as $name
            | select(.source and ($linked | split("\n") | index($name)))
            | [$name, .license, (.manifest_path | rtrimstr("/Cargo.toml"))] | @tsv' | sort |
        while IFS=$'\t' read -r name licence directory; do
            printf '\n==== %s: %s\n\n' "$name" "$licence"
            # A crate that carries C code has that code's licence in a directory of its own.
            find "$directory" -maxdepth 2 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
                -print0 | sort -z | xargs -0 -r cat
        done
}

# install_cyclonedx DIRECTORY
install_cyclonedx() {
    say "building cargo-cyclonedx into $CACHE"
    cargo install --quiet --locked --debug --root "$1" --version "$CYCLONEDX" cargo-cyclonedx
}

# print_sbom: the crates that the programs are built from, as CycloneDX. The tool writes beside each
# manifest, so it works on a copy.
print_sbom() {
    local tool
    tool=$(cached "tools/cargo-cyclonedx-$CYCLONEDX" install_cyclonedx)
    mkdir "$WORK/source"
    cp --recursive "$ROOT"/{Cargo.toml,Cargo.lock,bench,qemu,src,tests} "$WORK/source"
    (cd "$WORK/source" && "$tool/bin/cargo-cyclonedx" cyclonedx --format json --spec-version 1.5 \
        --features collector,image --target x86_64-unknown-linux-musl)
    sed "s|$WORK/source|.|g" "$WORK/source/ignfetch.cdx.json"
}
