# Alert rules for ignfetch-collector. They expect its scrape job to be named ignfetch.
# Each description, link and list of machines is looked up in ignfetch_advice_info.
groups:
  - name: ignfetch
    rules:
      # These two wait by looking back, and not with `for`, which a fault whose code keeps changing would never outlast.
      - alert: IgnfetchMachinesStuck
        expr: >-
          ignfetch_problem_machines{state=~"stuck|failed"}
          and ignoring (code, pool) ignfetch_problem_machines offset 1m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value }} {{ $labels.state }} in provisioning{{ with $labels.pool }}, in pool {{ . }}{{ end }}{{ with $labels.cluster }} of {{ . }}{{ end }}{{ with $labels.code }}: {{ . }}{{ end }}'
          description: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,code=%q,pool=%q,cluster=%q}" $labels.job $labels.instance $labels.state $labels.code $labels.pool $labels.cluster | query }}{{ . | first | label "summary" }}. {{ . | first | label "next_step" }}{{ end }}'
          link: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,code=%q,pool=%q,cluster=%q}" $labels.job $labels.instance $labels.state $labels.code $labels.pool $labels.cluster | query }}{{ . | first | label "link" }}{{ end }}'
          machines: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,code=%q,pool=%q,cluster=%q}" $labels.job $labels.instance $labels.state $labels.code $labels.pool $labels.cluster | query }}{{ . | first | label "machines" }}{{ end }}'

      - alert: IgnfetchMachinesSilent
        expr: >-
          ignfetch_problem_machines{state="silent"}
          and ignoring (code, pool) ignfetch_problem_machines offset 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value }} went silent in provisioning{{ with $labels.pool }}, in pool {{ . }}{{ end }}{{ with $labels.cluster }} of {{ . }}{{ end }}{{ with $labels.code }}, after {{ . }}{{ end }}'
          description: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,code=%q,pool=%q,cluster=%q}" $labels.job $labels.instance $labels.state $labels.code $labels.pool $labels.cluster | query }}{{ . | first | label "summary" }}. {{ . | first | label "next_step" }}{{ end }}'
          link: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,code=%q,pool=%q,cluster=%q}" $labels.job $labels.instance $labels.state $labels.code $labels.pool $labels.cluster | query }}{{ . | first | label "link" }}{{ end }}'
          machines: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,code=%q,pool=%q,cluster=%q}" $labels.job $labels.instance $labels.state $labels.code $labels.pool $labels.cluster | query }}{{ . | first | label "machines" }}{{ end }}'

      # Machines on the list are missing until they are switched on, so this one waits.
      - alert: IgnfetchMachinesMissing
        expr: ignfetch_missing_machines > 0
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value }} expected but never reported{{ with $labels.cluster }}, in {{ . }}{{ end }}'
          description: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,cluster=%q}" $labels.job $labels.instance "missing" $labels.cluster | query }}{{ . | first | label "summary" }}. {{ . | first | label "next_step" }}{{ end }}'
          link: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,cluster=%q}" $labels.job $labels.instance "missing" $labels.cluster | query }}{{ . | first | label "link" }}{{ end }}'
          machines: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,state=%q,cluster=%q}" $labels.job $labels.instance "missing" $labels.cluster | query }}{{ . | first | label "machines" }}{{ end }}'

      - alert: IgnfetchMachinesFlagged
        expr: ignfetch_flagged_machines > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} flagged {{ $labels.flag }}{{ with $labels.cluster }}, in {{ . }}{{ end }}'
          description: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,flag=%q,cluster=%q}" $labels.job $labels.instance $labels.flag $labels.cluster | query }}{{ . | first | label "summary" }}. {{ . | first | label "next_step" }}{{ end }}'
          link: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,flag=%q,cluster=%q}" $labels.job $labels.instance $labels.flag $labels.cluster | query }}{{ . | first | label "link" }}{{ end }}'

      - alert: IgnfetchReportsRejected
        expr: increase(ignfetch_reports_rejected_total[10m]) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'The collector turns reports away: {{ $labels.reason }}'
          description: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,reason=%q}" $labels.job $labels.instance $labels.reason | query }}{{ . | first | label "summary" }}. {{ . | first | label "next_step" }}{{ end }}'
          link: '{{ with printf "ignfetch_advice_info{job=%q,instance=%q,reason=%q}" $labels.job $labels.instance $labels.reason | query }}{{ . | first | label "link" }}{{ end }}'

      - alert: IgnfetchClusterFileStale
        expr: ignfetch_cluster_age_seconds > 600
        labels:
          severity: warning
        annotations:
          summary: The collector's view of {{ $labels.cluster }} is out of date
          description: Check the way from {{ $labels.instance }} to its API, or what writes the file of --cluster.

      - alert: IgnfetchClusterUnreadable
        expr: ignfetch_unreadable_clusters > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The collector cannot read a cluster in full
          description: The page of {{ $labels.instance }} says which, and whether it lacks the way, the credentials or a right.

      - alert: IgnfetchCollectorDiskFull
        expr: increase(ignfetch_reports_evicted_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: The collector deletes old reports to make room
          description: Give the database at {{ $labels.instance }} more room, or shorten --retention.

      - alert: IgnfetchCollectorDown
        expr: up{job="ignfetch"} == 0 or absent(up{job="ignfetch"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The ignfetch collector cannot be scraped
          description: No other ignfetch alert can fire until it is back.
