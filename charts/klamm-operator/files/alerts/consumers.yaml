# Prometheus rules for consumer groups. They are apart because a batch job or an abandoned group trips them too.
groups:
  - name: klamm-consumers
    rules:
      # Without the instance, a group's history outlasts a change of coordinator.
      - record: klamm:consumergroup_lag:max
        expr: max by (namespace, klamm_cluster, consumergroup, topic) (kafka_consumergroup_lag_sum{klamm_cluster!=""})

      - record: klamm:consumergroup_offset:max
        expr: max by (namespace, klamm_cluster, consumergroup, topic) (kafka_consumergroup_current_offset_sum{klamm_cluster!=""})

      - alert: KlammConsumerGroupStalled
        expr: delta(klamm:consumergroup_lag:max[5m]) > 0 and changes(klamm:consumergroup_offset:max[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.consumergroup }} has stopped committing on {{ $labels.topic }}, where records keep arriving.
          runbook_url: docs/runbook.md#klammconsumergroupstalled

      # The lowest lag of late against the highest of before, since lag rises and falls with each commit.
      - alert: KlammConsumerGroupFallingBehind
        expr: |
          min_over_time(klamm:consumergroup_lag:max[5m]) > max_over_time(klamm:consumergroup_lag:max[5m] offset 10m)
          and changes(klamm:consumergroup_offset:max[5m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The lag of group {{ $labels.consumergroup }} on {{ $labels.topic }} keeps growing.
          runbook_url: docs/runbook.md#klammconsumergroupfallingbehind
