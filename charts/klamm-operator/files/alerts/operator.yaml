# Prometheus rules for the operator, which must be scraped as job klamm-operator, with honor_labels.
groups:
  - name: klamm-operator
    rules:
      - alert: KlammOperatorDown
        expr: absent(up{job="klamm-operator"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Klamm's operator is not running, or cannot be scraped.
          runbook_url: docs/runbook.md#klammoperatordown

      - alert: KlammOperatorFailing
        expr: sum by (namespace, kind) (increase(klamm_operator_reconciliation_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Klamm's operator keeps failing to reconcile a {{ $labels.kind }}.
          runbook_url: docs/runbook.md#klammoperatorfailing

      - alert: KlammClusterUnavailable
        expr: group by (namespace, name) (klamm_operator_resource_condition{kind="KafkaCluster", condition="Available", status="False"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: KafkaCluster {{ $labels.namespace }}/{{ $labels.name }} is not available.
          runbook_url: docs/runbook.md#klammclusterunavailable

      - alert: KlammResourceStalled
        expr: max by (namespace, kind, name, reason) (klamm_operator_resource_condition{condition="Stalled"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a person: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#klammresourcestalled

      - alert: KlammRollBlocked
        expr: max by (namespace, name, reason) (klamm_operator_roll_blocked_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: "The roll of KafkaCluster {{ $labels.namespace }}/{{ $labels.name }} has been blocked for over 15 minutes: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#klammrollblocked
