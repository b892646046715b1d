groups:
  - name: argocd
    rules:
      - alert: ApplicationDrifted
        expr: max by (name, project) (argocd_app_info{sync_status!="Synced"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has not matched Git for 30 minutes"
          description: "tenure drift {{ $labels.name }}"
      - alert: ApplicationUnhealthy
        expr: max by (name, project) (argocd_app_info{health_status!~"Healthy|Suspended"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} has been unhealthy for 15 minutes"
          description: "If a rollout caused it: tenure pin {{ $labels.name }}"
      - alert: ArgoCdSilent
        expr: absent(argocd_app_info)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Argo CD reports no Applications, so nothing converges
          description: tenure recover --fetch
