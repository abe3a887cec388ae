# The collector, for a project named ignfetch. It needs the image and a Secret; see docs/release.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ignfetch-collector
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
---
# These three roles only read: the cluster's view, the log of its MCS, and the address of the page.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ignfetch-collector
  labels: {app.kubernetes.io/name: ignfetch-collector}
rules:
  - {apiGroups: [machine.openshift.io, cluster.x-k8s.io], resources: [machines], verbs: [list, watch]}
  - {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [infrastructures], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ignfetch-collector
  labels: {app.kubernetes.io/name: ignfetch-collector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ignfetch-collector}
subjects:
  - {kind: ServiceAccount, name: ignfetch-collector, namespace: ignfetch}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ignfetch-collector
  namespace: openshift-machine-config-operator
  labels: {app.kubernetes.io/name: ignfetch-collector}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ignfetch-collector
  namespace: openshift-machine-config-operator
  labels: {app.kubernetes.io/name: ignfetch-collector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ignfetch-collector}
subjects:
  - {kind: ServiceAccount, name: ignfetch-collector, namespace: ignfetch}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ignfetch-collector
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
rules:
  - {apiGroups: [route.openshift.io], resources: [routes], resourceNames: [ignfetch], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ignfetch-collector
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ignfetch-collector}
subjects:
  - {kind: ServiceAccount, name: ignfetch-collector, namespace: ignfetch}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ignfetch-collector
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ignfetch-collector
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
spec:
  # The database has one writer. Machines keep their reports while it restarts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: ignfetch-collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ignfetch-collector}
    spec:
      serviceAccountName: ignfetch-collector
      # OpenShift chooses the user and the volume's group.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: image-registry.openshift-image-registry.svc:5000/ignfetch/ignfetch-collector:@VERSION@
          args:
            - serve
            - "--listen=[::]:9622"
            - --db=/data/reports.db
            - --write-token-file=/tokens/write
            - --read-token-file=/tokens/read
            - --admin-token-file=/tokens/admin
            - --in-cluster
            - --route=ignfetch
          ports:
            - {name: http, containerPort: 9622}
          # Not /healthz: when the volume is full, the page and the metrics must stay reachable to say so.
          readinessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tokens, mountPath: /tokens, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: ignfetch-collector}
        - name: tokens
          secret: {secretName: ignfetch-tokens}
---
apiVersion: v1
kind: Service
metadata:
  # This becomes the scrape job's name, which the alert rules expect.
  name: ignfetch
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {app.kubernetes.io/name: ignfetch-collector}
  ports:
    - {name: http, port: 9622, targetPort: http}
---
# For people. It takes no plain HTTP, in which the read token would travel in the clear.
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: ignfetch
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
spec:
  to: {kind: Service, name: ignfetch}
  tls: {termination: edge, insecureEdgeTerminationPolicy: None}
---
# For machines, which cannot check a certificate while their clock is wrong. It leads to nothing that can be read.
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: ignfetch-reports
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
spec:
  path: /v1/reports
  to: {kind: Service, name: ignfetch}
  tls: {termination: edge, insecureEdgeTerminationPolicy: Allow}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: ignfetch-collector
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ignfetch-collector}
  endpoints:
    - port: http
      interval: 30s
      authorization:
        credentials: {name: ignfetch-tokens, key: read}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ignfetch-collector
  namespace: ignfetch
  labels: {app.kubernetes.io/name: ignfetch-collector}
spec:
