# shellcheck shell=bash
# Downloads and other slow results, shared by every checkout of the user.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/ignfetch

# with_lock NAME COMMAND...: runs the command in a subshell while no one else holds NAME.
with_lock() {
    local lock=$CACHE/locks/${1//\//-}
    shift
    mkdir -p "$CACHE/locks"
    (
        # A command substitution has switched this off, and a failed step must not pass for a result.
        set -e
        flock 9
        "$@"
    ) 9>"$lock"
}

# cached NAME COMMAND...: prints the path of the cache's directory NAME. If it is missing,
# `COMMAND... DIRECTORY` first fills an empty directory, which gets the name only once it is whole.
# Call it as `dir=$(cached ...)`: in a condition, the shell would ignore the command's failed steps.
cached() {
    local name=$1
    shift
    if [[ ! -d $CACHE/$name ]]; then
        with_lock "$name" fill_cache_entry "$CACHE/$name" "$@" >&2
    fi
    [[ -d $CACHE/$name ]] || die "could not make $CACHE/$name"
    echo "$CACHE/$name"
}

fill_cache_entry() {
    local entry=$1
    shift
    [[ -d $entry ]] && return
    rm -rf "$entry.partial"
    mkdir -p "$entry.partial"
    "$@" "$entry.partial"
    mv "$entry.partial" "$entry"
}

# digest: prints a short one of standard input, for the name of a cache's directory.
digest() {
    sha256sum | cut -c 1-12
}

# digest_of DIRECTORY [NAME...]: the same for the files in it, or for those named.
digest_of() {
    (cd "$1" && find "${@:2}" -type f -print0 | sort -z | xargs -0 sha256sum | digest)
}
