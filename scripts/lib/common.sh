# shellcheck shell=bash
# What every script of the project needs. Source this file; it brings the parts beside it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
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

check_readable() {
    [[ -f $1 && -r $1 ]] || die "$1 is not a readable file"
}

check_architecture() {
    [[ -n $1 ]] || usage_error "name an architecture: ${ARCHITECTURES[*]}"
    [[ $1 != *" "* && " ${ARCHITECTURES[*]} " == *" $1 "* ]] ||
        usage_error "unknown architecture '$1'; choose from: ${ARCHITECTURES[*]}"
}

# debian_architecture ARCH: prints Debian's name for it.
debian_architecture() {
    check_architecture "$1"
    case $1 in
        x86_64) echo amd64 ;;
        aarch64) echo arm64 ;;
        *) echo "$1" ;;
    esac
}

# shellcheck source=scripts/lib/cache.sh
source "$ROOT/scripts/lib/cache.sh"
# shellcheck source=scripts/lib/packages.sh
source "$ROOT/scripts/lib/packages.sh"
