# shellcheck shell=bash
# What a binary must be to go into an image.

BINARY_SIZE_LIMIT=$((1792 * 1024))

check_binary_size() {
    local size
    size=$(stat --dereference --format %s "$1")
    ((size <= BINARY_SIZE_LIMIT)) ||
        die "$1 is $size bytes, over the limit of $BINARY_SIZE_LIMIT (1.75 MiB)"
}

# check_binary_kind FILE ARCH: a mistake here would show only as a kernel panic at boot.
check_binary_kind() {
    local -A machines=([x86_64]=X86-64 [aarch64]=AArch64 [s390x]=S/390)
    local headers
    need_packages binutils
    headers=$(LC_ALL=C readelf --file-header --program-headers "$1" 2>&1) || die "$1 is not a program"
    [[ $headers == *Machine:*"${machines[$2]}"* ]] || die "$1 is not a program for $2"
    [[ $headers != *INTERP* ]] || die "$1 is linked dynamically; scripts/build-static makes a static one"
}
