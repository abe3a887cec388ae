# shellcheck shell=bash
# A bootstrap machine's own account of its services: an array in /var/log/openshift/SERVICE.json.
# Source it with the service's name. It records the service's start now, and its end on exit.

# shellcheck source=qemu/ostree/machines/common/usr/local/lib/stand-in.sh
source /usr/local/lib/stand-in.sh

RECORDS=/var/log/openshift/$1.json

# record PHASE [MORE_FIELDS]
record() {
    local earlier=
    [[ ! -e $RECORDS ]] || earlier=$(<"$RECORDS")
    earlier=${earlier:+${earlier%]},}
    TZ=UTC printf '%s{"timestamp":"%(%FT%TZ)T","phase":"%s"%s}]' "${earlier:-[}" -1 "$1" "${2:+,$2}" >"$RECORDS.new"
    mv "$RECORDS.new" "$RECORDS"
}

# stage NAME COMMAND...
stage() {
    local said status=0 result='"result":"success"'
    record 'stage start' "\"stage\":\"$1\""
    said=$("${@:2}" 2>&1) || status=$?
    [[ -z $said ]] || echo "$said" >&2
    ((status == 0)) || result="\"result\":\"failure\",\"errorLine\":\"${BASH_LINENO[0]} $0\",\"errorMessage\":\"${said##*$'\n'}\""
    record 'stage end' "\"stage\":\"$1\",$result"
    return "$status"
}

mkdir -p "${RECORDS%/*}"
record 'service start'
end_service() {
    local words=(success failure)
    record 'service end' "\"result\":\"${words[$1 != 0]}\""
}
trap 'end_service $?' EXIT
