# shellcheck shell=bash
# shellcheck disable=SC2154 # bench/collector sets work, collector and url, and collector-clusters.sh the rest
# The cases of `bench/collector limits`. Their reports are written straight into the database,
# which takes seconds where sending them would take minutes.

# fill MACHINES BOOTS REPORTS AGE_MS: each boot has that many reports. Half the machines are stuck, with
# heartbeats. The others pass every stage, and get one of two configs, so that there is drift to work out.
fill() {
    rm -f "$work"/db*
    start_collector
    stop_collector
    sqlite3 "$work/db" >/dev/null <<SQL
PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000;
WITH turns AS (SELECT value % $1 AS m, value / $1 % $3 AS seq, value / $1 / $3 AS boot
               FROM generate_series(0, $1 * $2 * $3 - 1)),
named AS (SELECT *, format('%032x', (m * 16 + boot) * 2654435761 % 4294967291) AS boot_id,
                 format('52:54:00:%02x:%02x:%02x', m >> 16, m >> 8 & 255, m & 255) AS mac,
                 format('node-%d.c%d.test', m % $CLUSTER_SIZE, m / $CLUSTER_SIZE) AS hostname,
                 format('"url":"https://api-int.c%d.test:22623/config/pool-%d","pool":"pool-%d"', m / $CLUSTER_SIZE, m % 5, m % 5) AS target,
                 seq > 1 AND (m % 2 = 0 OR seq < $3 - 4) AS is_heartbeat FROM turns)
INSERT INTO reports (boot_id, seq, machine_id, is_heartbeat, received_ms, json)
SELECT boot_id, seq, mac, is_heartbeat, unixepoch() * 1000 - $4 - ($2 - boot) * 60000 + seq * 1000,
    format('{"v":1,"boot_id":"%s","seq":%d,"uptime_ms":%d,"heartbeat_s":3600,"version":"0.1.0","machine":{"id":"%s",'
        || '"arch":"x86_64","os":"rhcos 9.6","ignition":"2.21.0","hostname":"%s",'
        || '"addresses":["10.%d.%d.%d"],"macs":["%s"],"serial":"SN%08d"},%s}',
        boot_id, seq, 5000 + seq * 1000, mac, hostname, boot, m >> 8, m & 255, mac, m,
        CASE WHEN seq = 0 THEN '"event":"start","state":"running","stage":"fetch"'
        WHEN m % 2 = 0 THEN format('"event":"%s","state":"stuck","stage":"fetch","code":"%s","for_ms":%d,%s,'
            || '"evidence":{"peer":"192.0.2.5:22623"}', iif(is_heartbeat, 'heartbeat', 'failure'),
            '["TLS_CLOSED_EARLY","HTTP_5XX","CERT_UNKNOWN_CA"]' ->> (m % 3), seq * 1000, target)
        WHEN seq = 1 THEN format('"event":"done","state":"ok","stage":"fetch",%s,"evidence":{"bytes":570112,'
            || '"sha512":"%0128x","spec":"3.5.0","inner_spec":"3.5.0","rendered":"rendered-%032x"}', target, m, m / 10 % 2)
        WHEN is_heartbeat THEN '"event":"heartbeat","state":"running","stage":"kargs"'
        ELSE format('"event":"done","state":"ok","stage":"%s"', '["files","mount","disks","kargs"]' ->> ($3 - 1 - seq)) END)
FROM named;
SQL
    seq 0 $(($1 - 1)) | awk -v size="$CLUSTER_SIZE" '{ printf "node-%d.c%d.test\n", $1 % size, $1 / size }' >"$work/expect"
}

# judge NAME VALUE [MOST]
judge() {
    printf '%-52s %8s %8s\n' "$1" "$2" "${3-}"
    [[ -z ${3-} ]] || (($2 <= $3)) || missed=yes
}

# cpu_ms [THREAD]: of the collector, or of its thread with that name.
cpu_ms() {
    local files=("/proc/$collector/stat")
    (($# == 0)) || files=("/proc/$collector"/task/*/stat)
    { cat "${files[@]}" 2>/dev/null || true; } | awk -v name="(${1-}" -v tick="$(getconf CLK_TCK)" \
        'index($2, name) == 1 { ticks += $14 + $15 } END { printf "%d", ticks * 1000 / tick }'
}

peak_mib() {
    awk '$1 == "VmHWM:" { printf "%d", $2 / 1024 }' "/proc/$collector/status"
}

ask() {
    curl --silent --show-error --fail --noproxy '*' "$@"
}

# own_cpu_ms: less what watching the clusters takes.
own_cpu_ms() {
    echo $(($(cpu_ms) - $(cpu_ms clusters)))
}

is_idle() {
    local before
    before=$(own_cpu_ms)
    sleep 2
    (($(own_cpu_ms) - before < 50))
}

# cpu_ms_for PATH: the mean of 30 requests.
cpu_ms_for() {
    local before
    before=$(own_cpu_ms)
    for _ in {1..30}; do ask "$url$1" >/dev/null; done
    echo $((($(own_cpu_ms) - before) / 30))
}

# percent_for_watching: of one core, over two rounds in which each view is made anew.
percent_for_watching() {
    local before
    before=$(cpu_ms clusters)
    sleep 60
    echo $((($(cpu_ms clusters) - before) / 600))
}

# slowest_post_ms SECONDS
slowest_post_ms() {
    local end=$((SECONDS + $1)) n=0
    while ((SECONDS < end)); do
        n=$((n + 1))
        ask --write-out '%{time_total}\n' "$url/v1/reports" --data \
            "{\"boot_id\":\"probe-$n\",\"seq\":1,\"machine\":{\"id\":\"probe-$n\"},\"event\":\"start\",\"state\":\"running\",\"stage\":\"fetch\"}"
        sleep 0.05
    done | awk '$1 > most { most = $1 } END { printf "%d", most * 1000 }'
}

metrics_ms_after_abandoned_pages() {
    local address=${url#http://} socket
    for _ in {1..20}; do
        exec {socket}<>"/dev/tcp/${address%:*}/${address##*:}"
        printf 'GET /?q=node HTTP/1.1\r\nHost: bench\r\n\r\n' >&"$socket"
        exec {socket}>&-
    done
    ask --output /dev/null --write-out '%{time_total}' "$url/metrics" | awk '{ printf "%d", $1 * 1000 }'
}

# has_every_view: and each machine is one with its Machine, and so counts once.
has_every_view() {
    # Asking more often would add to the time to start.
    sleep 0.7
    ask "$url/metrics" | awk -v clusters="$CLUSTERS" '/^ignfetch_cluster_age/ { views++ } /^ignfetch_machines{/ { machines += $2 }
        END { exit views != clusters || machines != 50000 }'
}

# measure_clusters SOURCE COMMAND...: the command changes every cluster.
measure_clusters() {
    local path
    fill 50000 1 19 0
    start_collector --expect "$work/expect" "${views[@]}"
    wait_until "every cluster had a view" has_every_view
    wait_until "the collector had stored whose each machine is" is_idle
    judge "50,000 listed in $CLUSTERS $1: start, CPU ms" "$(cpu_ms)"
    for path in / /metrics '/machine?id=52:54:00:00:00:07'; do
        judge "  ${path%\?*}, CPU ms" "$(cpu_ms_for "$path")" 50
    done
    judge "  /metrics after 20 abandoned pages, ms" "$(metrics_ms_after_abandoned_pages)" 1000
    "${@:2}" >/dev/null
    judge "  while all views change: slowest POST, ms" "$(slowest_post_ms 10)" 500
    [[ $1 == files ]] || judge "  watching, % of a core" "$(percent_for_watching)"
    judge "  peak MiB" "$(peak_mib)" 250
    stop_collector
}

measure_limits() {
    local missed='' views oc
    printf '%-52s %8s %8s\n' '' result limit
    write_objects
    write_views
    measure_clusters files touch "$work"/view-*
    start_api
    measure_clusters "watched clusters" "${oc[@]}" label node node-1 node-role.kubernetes.io/master=
    stop_servers

    fill 10000 16 6 0
    start_collector
    judge "10,000 machines, 16 boots each: peak MiB" "$(peak_mib)" 150
    stop_collector

    fill 50000 1 6 $((40 * 86400000))
    start_collector --expect "$work/expect"
    judge "pruning beside 50,000 listed: slowest POST, ms" "$(slowest_post_ms 10)" 500
    stop_collector
    fill 80000 1 4 3600000
    start_collector
    judge "pruning beside 40,000 dead: slowest POST, ms" "$(slowest_post_ms 10)" 500
    [[ -z $missed ]] || die "a figure is over its limit"
}
