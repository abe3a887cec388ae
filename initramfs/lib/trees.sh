# shellcheck shell=bash
# Lays out the files of each image.

# These are symbolic links in one distribution's initrd or another's. The kernel would replace
# such a link with our directory, and the image's own programs would be gone.
MERGED_DIRECTORIES=(bin sbin lib lib64 usr/sbin usr/lib64 var/run var/lock)

# add_file MODE SOURCE DESTINATION
add_file() {
    install -D --mode "$1" -T "$2" "$3"
}

# add_settings TREE SETTINGS CA REPORT_CA: each file is optional.
add_settings() {
    [[ -z $2 ]] || add_file 600 "$2" "$1/etc/ignfetch.conf"
    [[ -z $3 ]] || add_file_setting "$1" ca "$3"
    [[ -z $4 ]] || add_file_setting "$1" report-ca "$4"
}

# add_file_setting TREE NAME FILE
add_file_setting() {
    local settings=$1/etc/ignfetch.conf path=/etc/ignfetch/$2.pem
    grep -q -e '-----BEGIN CERTIFICATE-----' "$3" || die "--$2: $3 holds no PEM certificate"
    ! grep -q -e 'PRIVATE KEY-----' "$3" || die "--$2: $3 holds a private key, which must not go into an image"
    ! grep -qs "^[[:space:]]*$2[[:space:]]*=" "$settings" || die "both --$2 and the settings file set $2"
    add_file 644 "$3" "$1$path"
    [[ -f $settings ]] || add_file 600 /dev/null "$settings"
    [[ -z $(tail -c 1 "$settings") ]] || echo >>"$settings"
    echo "$2=$path" >>"$settings"
}

# lay_out_overlay TREE: adds what only the drop-in needs.
lay_out_overlay() {
    local directory
    cp --recursive --no-dereference "$ROOT/initramfs/overlay/." "$WORK/units"
    # Git keeps no more than the executable bit; the rest came from the umask of a checkout.
    chmod -R u=rwX,go=rX "$WORK/units"
    cp --recursive --no-dereference "$WORK/units/." "$1"
    for directory in "${MERGED_DIRECTORIES[@]}"; do
        [[ ! -e $1/$directory ]] || die "the overlay must not hold /$directory, which is a link in some initrds"
    done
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
