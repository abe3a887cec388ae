# shellcheck shell=bash
# shellcheck disable=SC2154 # bench/collector sets work
# The clusters of `bench/collector limits`. All have the same objects, so that one real API server
# can play them all. Their names keep them apart.

CLUSTERS=50
CLUSTER_SIZE=1000

# write_objects: a Machine for each machine of one cluster, and a node for each that has got past
# the fetch, with as much in them as on AWS.
write_objects() {
    jq -nc --argjson size "$CLUSTER_SIZE" '(now - 600 | floor | todate) as $made
        | def conditions(types): [types | {type: ., status: "False", lastTransitionTime: $made,
            reason: "KubeletHasNo\(.)", message: "kubelet has sufficient room available"}];
        range($size) | (. + 100000000000) as $digits | "node-\(.)" as $node | "us-east-1\("abc"[. % 3:. % 3 + 1])" as $zone
        | "aws:///\($zone)/i-00000\($digits)" as $providerID
        | [{type: "InternalIP", address: "10.0.\(. / 256 | floor).\(. % 256)"}, {type: "Hostname", address: $node}] as $addresses
        | {apiVersion: "machine.openshift.io/v1beta1", kind: "Machine",
            metadata: {name: "demo-x7k2p-worker-\($zone)-\(.)", namespace: "default", creationTimestamp: $made,
                labels: ({"cluster-api-cluster": "demo-x7k2p", "cluster-api-machineset": "demo-x7k2p-worker-\($zone)",
                    region: "us-east-1", $zone} | with_entries(.key |= "machine.openshift.io/\(.)"))},
            spec: {$providerID, providerSpec: {value: {ami: {id: "ami-0123456789abcdef0"}, instanceType: "m6i.xlarge",
                placement: {region: "us-east-1", availabilityZone: $zone}, userDataSecret: {name: "worker-user-data"},
                subnet: {filters: [{name: "tag:Name", values: ["demo-x7k2p-private-\($zone)"]}]}}}},
            status: {phase: "Provisioned", $addresses, conditions: conditions("Drainable", "InstanceExists", "Terminable")}},
          (select(. % 2 == 1) | {apiVersion: "v1", kind: "Node",
            metadata: {name: $node, creationTimestamp: $made, labels: {"topology.kubernetes.io/zone": $zone},
                annotations: {"machineconfiguration.openshift.io/state": "Done"}},
            spec: {$providerID},
            status: {$addresses, nodeInfo: {systemUUID: "ec2a1b2c-3d4e-5f60-7182-\($digits)"},
                conditions: (conditions("MemoryPressure", "DiskPressure", "PIDPressure")
                    + [{type: "Ready", status: "True", lastTransitionTime: $made}]),
                images: [range(50) | {names: ["registry.test/release/component@sha256:\("0123" * 15)\(. + 1000)"], sizeBytes: 500000000}]}})' \
        >"$work/objects"
}

# write_views: a file for each cluster. Sets views to the options that name them.
write_views() {
    local cluster
    views=()
    for ((cluster = 0; cluster < CLUSTERS; cluster++)); do
        jq -nc --arg api "https://api-int.c$cluster.test:6443" '{kind: "Infrastructure",
            metadata: {name: "cluster", creationTimestamp: (now | floor | todate)}, status: {apiServerInternalURI: $api}}' |
            cat - "$work/objects" >"$work/view-$cluster"
        views+=("--cluster=$work/view-$cluster")
    done
}

# start_api: a real kube-apiserver with the objects, and a kubeconfig for each cluster. Sets views to
# the options that name them, and adds its processes to started.
start_api() {
    local cluster tools
    tools=$("$ROOT/scripts/control-plane")
    views=()
    for ((cluster = 0; cluster < CLUSTERS; cluster++)); do
        echo "127.0.0.1 api.c$cluster.test" >>"$work/hosts"
        jq -n --arg server "https://api.c$cluster.test:6443" '{apiVersion: "v1", kind: "Config", "current-context": "it",
            clusters: [{name: "it", cluster: {$server, "certificate-authority": "tls/apiserver.crt", "tls-server-name": "kubernetes"}}],
            users: [{name: "it", user: {token: "admin"}}], contexts: [{name: "it", context: {cluster: "it", user: "it"}}]}' \
            >"$work/kubeconfig-$cluster"
        views+=("--kubeconfig=$work/kubeconfig-$cluster")
    done
    cat /etc/hosts >>"$work/hosts"
    mount --bind "$work/hosts" /etc/hosts
    echo admin,admin,1,system:masters >"$work/tokens"
    openssl genrsa -out "$work/key" 2048
    "$tools/etcd" --data-dir="$work/etcd" 2>"$work/etcd.log" &
    started+=($!)
    "$tools/kube-apiserver" --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --cert-dir="$work/tls" \
        --advertise-address=10.0.2.2 --endpoint-reconciler-type=none --token-auth-file="$work/tokens" \
        --service-account-issuer=https://demo.test --service-account-key-file="$work/key" \
        --service-account-signing-key-file="$work/key" 2>"$work/api.log" &
    started+=($!)
    oc=("$tools/oc" --kubeconfig "$work/kubeconfig-0" --cache-dir "$work/cache")
    wait_until "the API answered" api_has namespace default
    jq -n '{apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: {name: "machines.machine.openshift.io"},
        spec: {group: "machine.openshift.io", scope: "Namespaced", names: {kind: "Machine", plural: "machines"},
            versions: [{name: "v1beta1", served: true, storage: true,
                schema: {openAPIV3Schema: {type: "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}' |
        "${oc[@]}" create --filename - >/dev/null
    PATIENCE_S=60 wait_until "Machines were defined" api_has machines
    "${oc[@]}" create --validate=false --filename "$work/objects" >/dev/null
}

api_has() {
    "${oc[@]}" get "$@" >/dev/null 2>&1
}
