# Alert rules for ignfetch-collector. They expect its scrape job to be named ignfetch.
groups:
  - name: ignfetch
    rules:
      - alert: IgnfetchMachinesStuck
        expr: ignfetch_machines{state=~"stuck|failed"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value }} {{ $labels.state }} in provisioning{{ with $labels.pool }}, in pool {{ . }}{{ end }}'
          description: These machines need a person. The page at {{ $labels.instance }} has the cause and the next step.

      - alert: IgnfetchMachinesSilent
        expr: sum without (state, pool) (ignfetch_machines{state="silent"}) - ignfetch_missing_machines > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value }} went silent in provisioning'
          description: Look at their consoles. The page at {{ $labels.instance }} has their last reports.

      # Machines on the list are missing until they are switched on, so this one waits.
      - alert: IgnfetchMachinesMissing
        expr: ignfetch_missing_machines > 0
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value }} expected but never reported'
          description: Check their power and boot settings. The page at {{ $labels.instance }} names them.

      - alert: IgnfetchMachinesFlagged
        expr: ignfetch_flagged_machines > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} flagged {{ $labels.flag }}'
          description: The page at {{ $labels.instance }} says what was seen.

      - alert: IgnfetchReportsRejected
        expr: increase(ignfetch_reports_rejected_total[10m]) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'The collector turns reports away: {{ $labels.reason }}'
          description: A stuck machine may be missing from the page at {{ $labels.instance }}.

      - alert: IgnfetchCollectorDown
        expr: up{job="ignfetch"} == 0 or absent(up{job="ignfetch"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The ignfetch collector cannot be scraped
          description: No other ignfetch alert can fire until it is back.
