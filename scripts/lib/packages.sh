# shellcheck shell=bash
# Debian packages: installed on this machine, or unpacked into the cache for any architecture.
# conda-forge has what Debian lacks.

APT_LISTS_MAX_AGE_MINUTES=360

# For other distributions: a program of each package, and what Fedora and RHEL call the package.
declare -A ELSEWHERE=(
    [binutils]='readelf binutils' [cpio]='cpio cpio' [e2fsprogs]='debugfs e2fsprogs' [gcc]='gcc gcc'
    [git]='git git' [iproute2]='ip iproute' [jq]='jq jq' [kmod]='depmod kmod' [openssl]='openssl openssl'
    [libc6-dev]='gcc glibc-devel' [qemu-utils]='qemu-img qemu-img' [rpm]='rpmbuild rpm-build'
    [xz-utils]='xz xz' [zstd]='zstd zstd'
)

# Other distributions package dpkg and apt too, but not for their own use.
is_debian() {
    [[ -e /etc/debian_version ]] && command -v dpkg-query >/dev/null && command -v apt-get >/dev/null
}

# need_debian WHY INSTEAD
need_debian() {
    is_debian || die "this is not Debian, and $1; $2"
}

# need_packages PACKAGE...: installs those that are missing, and starts none of their services.
need_packages() {
    if ! is_debian; then
        name_missing_packages "$@"
    elif [[ $(missing_packages "$@") ]]; then
        with_lock apt install_missing_packages "$@"
        # Debian's QEMU removes a backported qemu-utils, so a package that was there may be gone.
        with_lock apt install_missing_packages "$@"
    fi
}

name_missing_packages() {
    local package program equivalent missing=() unknown=()
    for package; do
        read -r program equivalent <<<"${ELSEWHERE[$package]-}"
        if [[ -z $program ]]; then
            unknown+=("$package")
        elif ! command -v "$program" >/dev/null; then
            missing+=("$equivalent")
        fi
    done
    ((${#unknown[@]} == 0)) ||
        say "this is not Debian, so nothing is installed; you need the equivalents of: ${unknown[*]}"
    ((${#missing[@]} == 0)) ||
        die "this is not Debian, so nothing is installed; install what Fedora and RHEL call: ${missing[*]}"
}

missing_packages() {
    local package
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
            echo "$package"
    done
}

install_missing_packages() {
    local missing
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    say "installing with apt-get: ${missing[*]}"
    if ! is_recent "$CACHE/apt-updated" || ! apt-cache show "${missing[@]}" &>/dev/null; then
        apt_get_as_root update >&2 || say "apt-get update failed; trying with the lists at hand"
        touch "$CACHE/apt-updated"
    fi
    # A policy that the administrator wrote stays in force.
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin /usr/sbin/policy-rc.d
    fi
    local log=$CACHE/apt-install.log
    apt_get_as_root install --yes --no-install-recommends "${missing[@]}" &>"$log" || {
        tail -n 20 "$log" >&2
        die "could not install: ${missing[*]}"
    }
}

is_recent() {
    [[ -n $(find "$1" -maxdepth 0 -mmin "-$APT_LISTS_MAX_AGE_MINUTES" 2>/dev/null) ]]
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || die "this needs root, and sudo is missing: $*"
        sudo "$@"
    fi
}

apt_get_as_root() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 "$@" </dev/null
}

# unpacked_package ARCH PACKAGE: prints a directory that holds the package's files.
unpacked_package() {
    local architecture
    architecture=$(debian_architecture "$1") || exit
    cached "debs/$architecture/$2" unpack_package "$architecture" "$2"
}

# unpack_package DEBIAN_ARCH PACKAGE DIRECTORY
unpack_package() {
    need_debian "Debian's package $2 for $1 is needed" "unpack it into ${3%.partial}"
    say "downloading $2 for $1 into $CACHE"
    (cd "$3" && private_apt "$1" apt-get -qq download "$2") || die "could not download $2 for $1"
    dpkg-deb --extract "$3"/*.deb "$3"
    rm "$3"/*.deb
}

# private_apt DEBIAN_ARCH apt-get|apt-cache ARGUMENT...: runs apt with this machine's sources but
# state of its own, so that a foreign architecture needs neither root nor a change to the machine.
private_apt() {
    local state=$CACHE/apt/$1
    local options=(
        -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" -o Dir::State::status=/dev/null
        -o Acquire::Languages=none -o Acquire::Retries=3
    )
    with_lock "apt-$1" update_private_apt "$state" "${options[@]}" >&2
    "$2" "${options[@]}" "${@:3}"
}

update_private_apt() {
    local state=$1
    shift
    is_recent "$state/updated" && return
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    apt-get -qq "$@" update || die "could not read Debian's package lists"
    touch "$state/updated"
}

# kernel_directory ARCH: prints a directory with Debian's kernel: boot/vmlinuz-*, lib/modules/*.
kernel_directory() {
    local architecture
    architecture=$(debian_architecture "$1") || exit
    cached "kernels/$architecture" unpack_kernel "$architecture"
}

# unpack_kernel DEBIAN_ARCH DIRECTORY
unpack_kernel() {
    local meta=linux-image-cloud-$1 package
    need_debian "the default kernel is Debian's" "give initramfs/build --kernel and --modules, or --no-standalone"
    [[ $1 != s390x ]] || meta=linux-image-s390x
    package=$(private_apt "$1" apt-cache depends "$meta" | awk '/Depends: linux-image-/ && !seen++ { print $2 }')
    [[ -n $package ]] || die "Debian's package lists have no $meta"
    unpack_package "$1" "$package" "$2"
    [[ -d $2/lib/modules ]] || ln -s usr/lib "$2/lib"
    need_packages kmod
    depmod --basedir "$2" "$(basename "$2"/lib/modules/*)"
}

# unpack_conda_tool PACKAGE DIRECTORY
unpack_conda_tool() {
    say "downloading $1 from conda-forge into $CACHE"
    rmdir "$2"
    micromamba create --yes --quiet --no-deps --always-copy --prefix "$2" --channel conda-forge "$1"
}

need_rust() {
    command -v cargo >/dev/null || die "Rust is missing: install the version that Cargo.toml names"
    need_packages gcc libc6-dev
}
