#!/bin/bash
# Adds ignfetch to a freshly installed disk. It needs no other file.
set -euo pipefail
export LC_ALL=C
PATH=$PATH:/usr/sbin:/sbin
umask 077

usage() {
    cat <<'END'
Usage: post-install [--undo] BOOTDIR
       post-install [--undo] DISK
       post-install

Appends ignfetch and its settings to the initrd of each Boot Loader Specification
entry in BOOTDIR/loader/entries, and on s390x runs zipl again. It may be repeated.

  BOOTDIR  Where the installed system's boot file system is mounted
  DISK     A block device; its file system labelled "boot" is mounted for the run
  --undo   Gives each initrd its former contents back

With no argument, as coreos-installer runs it, it finds the disk that was just written.
A failure then stops the install only if the disk may not boot, or if the setting
'hash' or 'ca' would go unenforced.
END
}

say() {
    printf 'ignfetch post-install: %s\n' "$*" >&2
}

die() {
    say "$@"
    # Through a file, because this may be a subshell.
    [[ -z ${WORK-} ]] || printf '%s\n' "$*" >"$WORK/error" || true
    exit 1
}

usage_error() {
    say "$* (see --help)"
    exit 2
}
