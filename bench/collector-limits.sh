# shellcheck shell=bash
# shellcheck disable=SC2154 # bench/collector sets work, collector and url
# The cases of `bench/collector limits`. Their reports are written straight into the database,
# which takes seconds where sending them would take minutes.

CLUSTERS=50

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
                 format('"url":"https://api-int.c%d.test:22623/config/pool-%d","pool":"pool-%d"', m / 1000 % $CLUSTERS, m % 5, m % 5) AS target,
                 seq > 1 AND (m % 2 = 0 OR seq < $3 - 4) AS is_heartbeat FROM turns)
INSERT INTO reports (boot_id, seq, machine_id, is_heartbeat, received_ms, json)
SELECT boot_id, seq, mac, is_heartbeat, unixepoch() * 1000 - $4 - ($2 - boot) * 60000 + seq * 1000,
    format('{"v":1,"boot_id":"%s","seq":%d,"uptime_ms":%d,"heartbeat_s":3600,"version":"0.1.0","machine":{"id":"%s",'
        || '"arch":"x86_64","os":"rhcos 9.6","ignition":"2.21.0","hostname":"node-%d.site.test",'
        || '"addresses":["10.%d.%d.%d"],"macs":["%s"],"serial":"SN%08d"},%s}',
        boot_id, seq, 5000 + seq * 1000, mac, m, boot, m >> 8, m & 255, mac, m,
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
    seq -f 'node-%.0f' 0 $(($1 - 1)) >"$work/expect"
}

# write_views: a file for each cluster, with a Machine for each of its 1,000 machines and a node for
# each that has got past the fetch. Sets views to the options that name them.
write_views() {
    local cluster
    views=()
    for ((cluster = 0; cluster < CLUSTERS; cluster++)); do
        jq -nc --argjson c "$cluster" '{creationTimestamp: (now - 600 | floor | todate)} as $made
            | {kind: "Infrastructure", metadata: ($made + {name: "cluster"}), status: {apiServerInternalURI: "https://api-int.c\($c).test:6443"}},
            (range($c * 1000; $c * 1000 + 1000) as $m | "node-\($m).site.test" as $name
            | {addresses: [{address: "10.0.\($m / 256 | floor).\($m % 256)"}, {address: $name}]} as $status
            | {kind: "Machine", metadata: ($made + {name: "m-\($m)"}), $status},
              ({kind: "Node", metadata: ($made + {$name}), status: ($status + {conditions: [{type: "Ready", status: "True"}]})} | select($m % 2 == 1)))' \
            >"$work/view-$cluster"
        views+=("--cluster=$work/view-$cluster")
    done
}

# judge NAME VALUE [MOST]
judge() {
    printf '%-44s %8s %8s\n' "$1" "$2" "${3-}"
    [[ -z ${3-} ]] || (($2 <= $3)) || missed=yes
}

cpu_ms() {
    awk -v tick="$(getconf CLK_TCK)" '{ printf "%d", ($14 + $15) * 1000 / tick }' "/proc/$collector/stat"
}

peak_mib() {
    awk '$1 == "VmHWM:" { printf "%d", $2 / 1024 }' "/proc/$collector/status"
}

ask() {
    curl --silent --show-error --fail --noproxy '*' "$@"
}

# cpu_ms_for PATH: the mean of ten requests.
cpu_ms_for() {
    local before
    before=$(cpu_ms)
    for _ in {1..10}; do ask "$url$1" >/dev/null; done
    echo $((($(cpu_ms) - before) / 10))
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

measure_limits() {
    local missed='' path views
    printf '%-44s %8s %8s\n' '' result limit
    fill 50000 1 19 0
    write_views
    start_collector --expect "$work/expect" "${views[@]}"
    sleep 3
    judge "50,000 listed in $CLUSTERS clusters: start, CPU ms" "$(cpu_ms)"
    for path in / /metrics '/machine?id=52:54:00:00:00:07'; do
        judge "  ${path%\?*}, CPU ms" "$(cpu_ms_for "$path")" 50
    done
    judge "  /metrics after 20 abandoned pages, ms" "$(metrics_ms_after_abandoned_pages)" 1000
    touch "$work"/view-*
    judge "  while all views change: slowest POST, ms" "$(slowest_post_ms 5)" 500
    judge "  peak MiB" "$(peak_mib)" 250
    stop_collector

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
