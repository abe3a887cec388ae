# shellcheck shell=bash
# Lays out the files of the standalone image.

# add_file MODE SOURCE DESTINATION
add_file() {
    install -D --mode "$1" -T "$2" "$3"
}

# take_from_overlay OVERLAY TREE: the program and its settings, which both images share.
take_from_overlay() {
    need_packages cpio
    mkdir "$2"
    cpio --extract --quiet --make-directories --no-preserve-owner --directory "$2" usr/bin/ignfetch 'etc/*' \
        < <(gzip --decompress <"$1")
}

# lay_out_standalone TREE POINTER INCLUDE...: adds what only PID 1 needs.
lay_out_standalone() {
    local included
    mkdir -p "$1"/{dev,proc,run,sbin,sys}
    ln -s usr/bin/ignfetch "$1/init"
    # The kernel runs this when one driver asks for another.
    ln -s ../usr/bin/ignfetch "$1/sbin/modprobe"
    [[ -z $2 ]] || add_file 600 "$2" "$1/config.ign"
    for included in "${@:3}"; do
        cp --recursive --no-dereference --remove-destination "$included/." "$1" ||
            die "could not add $included to the image"
        find "$1" -type d -exec chmod u+rwx {} +
    done
}
