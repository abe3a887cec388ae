# shellcheck shell=bash
# What every script of the project needs. Source this file; it brings the parts beside it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
# shellcheck disable=SC2034 # read by the scripts that source this file
ARCHITECTURES=(x86_64 aarch64 s390x)
# Debian keeps many tools that need no privilege in directories that only root has on its path.
PATH=$PATH:/usr/sbin:/sbin

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

usage_error() {
    say "$* (see --help)"
    exit 2
}

# debian_architecture ARCH: prints Debian's name for it.
debian_architecture() {
    case $1 in
        x86_64) echo amd64 ;;
        aarch64) echo arm64 ;;
        s390x) echo s390x ;;
        *) usage_error "unknown architecture '$1'; choose from: ${ARCHITECTURES[*]}" ;;
    esac
}

# shellcheck source=scripts/lib/cache.sh
source "$ROOT/scripts/lib/cache.sh"
# shellcheck source=scripts/lib/packages.sh
source "$ROOT/scripts/lib/packages.sh"
