# shellcheck shell=bash
# A network namespace with no way out. Source it after common.sh.

# restart_in_private_network ARGUMENT...: runs this script again, with only a loopback interface
# and with mounts of its own.
restart_in_private_network() {
    local unshare=(unshare --net --mount)
    need_packages iproute2
    ((EUID == 0)) || unshare+=(--map-root-user)
    "${unshare[@]}" true || die "cannot make a network namespace; allow user namespaces, or run this as root"
    exec "${unshare[@]}" bash -c 'ip link set lo up && exec "$@"' - "$0" "$@"
}

check_no_way_out() {
    need_packages iproute2
    [[ -z $(ip -4 route show default; ip -6 route show default) ]] ||
        die "this network namespace has a default route, so it is not a private one"
}
