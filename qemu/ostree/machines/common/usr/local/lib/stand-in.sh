# shellcheck shell=bash
# What the stand-ins for OpenShift's programs share.

# is_asked_for NAME: by the kernel argument stand-in.NAME.
is_asked_for() {
    [[ " $(</proc/cmdline) " == *" stand-in.$1 "* ]]
}

# klog LEVEL SOURCE TEXT: a line as Kubernetes' programs write it.
klog() {
    printf '%s%(%m%d %T)T.000000 %7d %s] %s\n' "$1" -1 $$ "$2" "$3" >&2
}

wait_for_network() {
    until [[ $(ip -4 route show default) ]]; do sleep 2; done
}

# pull IMAGE: as podman does it. With stand-in.pull-refused, the registry refuses.
pull() {
    echo "Trying to pull $1..." >&2
    if is_asked_for pull-refused; then
        echo "Error: initializing source docker://$1: reading manifest ${1#*@} in ${1%@*}: unauthorized: access to the requested resource is not authorized" >&2
        return 125
    fi
    sleep 3
    echo "Writing manifest to image destination" >&2
}

# image NAME: prints a reference to it.
image() {
    printf 'registry.demo.test/ocp/%s@sha256:%064d' "$1" 7
}

etc_listing() {
    find /etc -printf '%p %s %C@\n'
}
