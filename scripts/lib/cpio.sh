# shellcheck shell=bash
# For the systems that tests boot.

# write_cpio DIRECTORY: prints the tree as an archive that the kernel unpacks, with root as its owner.
write_cpio() {
    (cd "$1" && find . -mindepth 1 -printf '%P\0' | LC_ALL=C sort -z |
        cpio --create --null --quiet --format newc --owner 0:0 --reproducible)
}
