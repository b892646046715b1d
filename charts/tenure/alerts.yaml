groups:
  - name: tenure
    rules:
      - alert: TenureRolloutNotReverted
        expr: max by (namespace, gate, application, phase) (tenure_gate_phase{phase=~"Failed|Blocked"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "The rollout of {{ $labels.application }} is bad, and is still live"
          description: "kubectl describe rolloutgate -n {{ $labels.namespace }} {{ $labels.gate }}"
      - alert: TenureRevertStuck
        expr: max by (namespace, gate, application) (tenure_gate_phase{phase="Reverting"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The revert of {{ $labels.application }} has not finished"
      - alert: TenureRolloutReverted
        expr: max by (namespace, gate, application) (tenure_gate_phase{phase="Reverted"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} was reverted, and is pinned until a commit changes it"
      - alert: TenureGateNotArmed
        expr: max by (namespace, gate, application) (tenure_gate_armed) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Gate {{ $labels.gate }} would not stop a bad rollout of {{ $labels.application }}"
      - alert: TenureFight
        expr: max by (namespace, application, kind) (tenure_fights) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Two writers keep taking a field of a {{ $labels.kind }} from each other"
          description: "tenure drift --watch {{ $labels.application }}"
      - alert: TenureOwnershipError
        expr: max by (rule) (tenure_findings{severity="error"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Rule {{ $labels.rule }} finds an error in the cluster"
          description: tenure check --live
      - alert: TenurePauseOverdue
        expr: max(tenure_overdue_pauses) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An Application is still paused past the time that was given
          description: tenure check --live
      - alert: TenureNoLeader
        expr: absent(tenure_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No tenure controller holds the Lease, so no gate acts
