# shellcheck shell=bash
# A tree that runs Debian's Ignition with no distribution around it. Source it after scripts/lib/common.sh.

# take ARCH PACKAGE NAME DESTINATION: copies a package's one file whose path ends in NAME.
take() {
    local package
    package=$(unpacked_package "$1" "$2")
    install -D "$(find "$package" -path "*/$3" ! -type d -print -quit)" "$4"
}

# add_bare_ignition ARCH TREE: busybox, Ignition and its libraries.
add_bare_ignition() {
    local -A loader=([x86_64]=lib64/ld-linux-x86-64.so.2 [aarch64]=lib/ld-linux-aarch64.so.1 [s390x]=lib/ld64.so.1)
    take "$1" busybox-static bin/busybox "$2/bin/busybox"
    take "$1" ignition ignition "$2/usr/bin/ignition"
    take "$1" libblkid1 libblkid.so.1 "$2/lib/libblkid.so.1"
    take "$1" libc6 libc.so.6 "$2/lib/libc.so.6"
    take "$1" libc6 "$1-linux-gnu/${loader[$1]#*/}" "$2/${loader[$1]}"
}
