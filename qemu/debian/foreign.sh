# shellcheck shell=bash
# Runs programs of another architecture in a chroot. Source it after common.sh.

BINFMT=/proc/sys/fs/binfmt_misc

# able_to_run ARCH COMMAND...: where the machine has no emulator registered for ARCH, it has one for
# as long as the command runs.
able_to_run() {
    if [[ $1 == "$(uname -m)" || -e $BINFMT/qemu-$1 ]]; then
        "${@:2}"
    else
        need_packages qemu-user-static
        with_lock "binfmt-$1" with_emulator "$@"
    fi
}

with_emulator() {
    [[ -e $BINFMT/register ]] || as_root mount -t binfmt_misc none "$BINFMT"
    # shellcheck disable=SC2064 # the argument is gone when the trap runs
    trap "echo -1 | as_root tee $BINFMT/qemu-$1 >/dev/null" EXIT
    grep '^:' "/usr/lib/binfmt.d/qemu-$1.conf" | as_root tee "$BINFMT/register" >/dev/null
    "${@:2}"
}
